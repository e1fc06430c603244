"""What `doctor --verify` runs in a harness's place: it asks git who commits, and each MCP server for its tools.

Usage: seat_probe HARNESS [ARG...], with the arguments that the launch gave the harness and the servers on stdin.
"""

import json
import logging
import os
import sys
import tempfile
from collections.abc import Mapping

import trio
from mcp import Client
from mcp.client.stdio import StdioServerParameters, stdio_client

from harness_adapters import adapter_for
from harness_adapters.shared.server_script import relayed
from policies.mcp.servers import Server
from supervisor.doctor.own_setup import SERVER_SECONDS, git_identity

_SHORTEST_SECRET, _LONGEST_CAUSE = 6, 200


async def _fault_of(server: Server, inherited: Mapping[str, str]) -> str:
    """Why the server does not answer; empty if it does."""
    local = relayed(server) if server.url else server
    start = StdioServerParameters(
        command=local.command, args=list(local.args), env={**inherited, **local.env}, cwd=local.cwd
    )
    with tempfile.TemporaryFile("w+", errors="replace") as said:
        try:
            with trio.fail_after(SERVER_SECONDS):
                async with Client(stdio_client(start, said)) as client:
                    if client.server_capabilities.tools:
                        await client.list_tools()
        except trio.TooSlowError:
            return f"no answer in {SERVER_SECONDS} s"
        except OSError as error:
            return f"it could not be started: {error.strerror}"
        except Exception:  # the client has many ways to say that the other side has gone or makes no sense
            said.seek(0)
            return _cause_in(said.read(), server)
    return ""


def _cause_in(said: str, server: Server) -> str:
    """The line of a server's stderr that says most, less what its definition may keep secret."""
    for value in sorted((*server.env.values(), *server.args), key=len, reverse=True):
        if len(value) >= _SHORTEST_SECRET and not value.startswith("/"):
            said = said.replace(value, "***")
    lines = [line.strip() for line in said.splitlines() if line.strip()] or ["it said nothing"]
    return next((line for line in lines if "error" in line.lower()), lines[-1])[:_LONGEST_CAUSE]


async def _main(harness: str, args: list[str]) -> None:
    logging.disable()
    faults: dict[str, str] = {}

    async def ask(server: Server) -> None:
        inherited = adapter_for(harness).server_environment(server, args, os.environ)
        faults[server.name] = f"{harness} cannot use it" if inherited is None else await _fault_of(server, inherited)

    async with trio.open_nursery() as nursery:
        for fields in json.load(sys.stdin):
            nursery.start_soon(ask, Server(**fields))
    print(json.dumps({"git": git_identity(), "faults": faults}))


if __name__ == "__main__":
    trio.run(_main, sys.argv[1], sys.argv[2:])
