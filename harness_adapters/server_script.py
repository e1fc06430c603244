"""A shell script that starts one MCP server, for what a harness's own configuration cannot say or keep secret."""

import shlex
from collections.abc import Iterable

from harness_adapters.protocol import Store
from policies.servers import Server


def server_script(store: Store, server: Server, unset: Iterable[str] = ()) -> tuple[str, str]:
    """The command line that starts `server` in its directory and environment. It holds no secret."""
    lines = [f"cd {shlex.quote(server.cwd)} || exit"] if server.cwd else []
    lines += [f"unset {name}" for name in unset if _shell_can_name(name)]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in server.env.items() if _shell_can_name(name)]
    others = [f"{name}={value}" for name, value in server.env.items() if not _shell_can_name(name)]
    words = [*(["/usr/bin/env", "--", *others] if others else []), server.command, *server.args]
    return "/bin/sh", str(store("mcp", ".sh", "\n".join([*lines, f"exec {shlex.join(words)}\n"])))


def _shell_can_name(variable: str) -> bool:
    return variable.isascii() and variable.isidentifier()
