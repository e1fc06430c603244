"""Starting the process of one MCP server."""

import subprocess

import trio

from policies.mcp.servers import Server
from supervisor.base import environment
from supervisor.base.seat_state import SeatState, ServedServer


async def start_server(seat: SeatState, served: ServedServer, server: Server) -> trio.Process:
    """The process has three pipes and leads a process group in our session. Ending that group ends all of it.

    Raises OSError or Failure if it cannot start.
    """
    return await trio.lowlevel.open_process(
        [server.command, *server.args],
        cwd=server.cwd or seat["cwd"],
        env=environment.for_seat(seat["env"], seat["plan"], seat["launch_id"]) | server.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        process_group=0,
    )
