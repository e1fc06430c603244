"""A shell script that starts one MCP server, for what a harness's own configuration cannot say or keep secret."""

import json
import re
import shlex
import sys
from collections.abc import Iterable

from harness_adapters.protocol import Store
from policies.mcp.servers import Server

REMOTE_VARIABLE = "AGENT_COMPOSE_REMOTE_SERVER"
_PLAIN_URL = re.compile(r"https?://[\w.-]+(:\d+)?(/(api|mcp|v\d{1,2}))*/?", re.ASCII)


def is_plain(url: str) -> bool:
    """Whether an address has no room for a secret, so that it can go in a flag."""
    return bool(_PLAIN_URL.fullmatch(url))


def relayed(server: Server) -> Server:
    """A remote server as a local one that relays to it."""
    remote = {REMOTE_VARIABLE: json.dumps({"url": server.url, "headers": server.headers})}
    return Server(server.name, sys.executable, ("-I", "-m", "harness_adapters.shared.server_relay"), remote)


def server_script(store: Store, server: Server, unset: Iterable[str] = ()) -> tuple[str, str]:
    """The command line that starts `server` in its directory and environment. It holds no secret."""
    server = relayed(server) if server.url else server
    lines = [f"cd {shlex.quote(server.cwd)} || exit"] if server.cwd else []
    lines += [f"unset {name}" for name in unset if _shell_can_name(name)]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in server.env.items() if _shell_can_name(name)]
    others = [f"{name}={value}" for name, value in server.env.items() if not _shell_can_name(name)]
    words = [*(["/usr/bin/env", "--", *others] if others else []), server.command, *server.args]
    return "/bin/sh", str(store("mcp", ".sh", "\n".join([*lines, f"exec {shlex.join(words)}\n"])))


def _shell_can_name(variable: str) -> bool:
    return variable.isascii() and variable.isidentifier()
