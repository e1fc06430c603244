"""Starting the process of one MCP server."""

import contextlib
import os
import resource
import subprocess

import trio

from policies.mcp.servers import Server, with_project_paths
from supervisor.base import channel
from supervisor.base.seat_state import SeatState, ServedServer
from supervisor.dispatch import calls
from supervisor.keeper.gateway.file_events import FileEvents

# Read at import, before the service raises its own.
_USERS_OPEN_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)[0]


async def start_server(
    seat: SeatState, served: ServedServer, server: Server, events: FileEvents | None = None
) -> trio.Process:
    """The process has three pipes and leads a process group in our session. Ending that group ends all of it.

    Raises OSError if no process can be made. One that cannot become the server says why on its stderr, and ends.
    """
    args = with_project_paths(server.args, seat["cwd"]) if served["starts_outside"] else server.args
    spec = seat["plan"]["sandbox"]
    file_events = events.subscribe() if events and spec and spec["has_namespaces"] else None
    arguments = {
        "seat": {**seat, "plan": {**seat["plan"], "reach": None, "sandbox": None, "cards": {}, "conversations": []}},
        "name": served["name"],
        "sandboxes": served["sandboxes"],
        "words": [server.command, *args],
        "variables": server.env,
        "harness_variables": served["variables"],
        "cwd": server.cwd,
        "open_files": _USERS_OPEN_FILES,
        "file_events": file_events,
    }
    call = channel.frame(calls.named("supervisor.keeper.gateway.server_entry", "become_server", arguments))
    theirs, ours = os.pipe()
    passed = [theirs, *(file_events or ())]
    async with trio.lowlevel.FdStream(ours) as pipe:
        try:
            process = await trio.lowlevel.open_process(
                calls.command_for(theirs),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=passed,
                process_group=0,
            )
        finally:
            for descriptor in passed:
                os.close(descriptor)
        with contextlib.suppress(trio.BrokenResourceError):  # it has ended, and its stderr says why
            await pipe.send_all(call)
    return process
