"""The flags that start goose with the role's servers and no others.

goose saves each server's command with the conversation and runs it again on resume. So the command only names
the server, and a script that belongs to the launch says what that name runs now, if anything.
"""

import json
import shlex
from collections.abc import Collection, Sequence
from typing import Any

from harness_adapters.goose import config, sessions
from harness_adapters.goose.saved_servers import SCRIPT_VARIABLE, SHELL, SOURCE, accepted_name
from harness_adapters.protocol import Seat, Setup
from harness_adapters.shared.server_script import is_plain, server_script
from policies.errors import BadInput
from policies.mcp.servers import Server

# The rest of the names that goose takes for its own extensions.
_RESERVED = ("chatrecall", "code_execution", "orchestrator", "summarize", "todo")


def scope_setup(seat: Seat, servers: Sequence[Server], builtins: dict[str, dict[str, Any]]) -> Setup:
    enabled = sorted(key for key, entry in builtins.items() if entry.get("enabled"))
    direct = [server.url for server in servers if server.url and _is_direct(server)]
    taken = {*enabled, *config.DEFAULT_EXTENSIONS, *_RESERVED}
    scripted = _named([server for server in servers if not _is_direct(server)], taken)
    # The model can switch on whatever `extensions` lists, and this variable replaces that key.
    offered = {
        key: {field: entry[field] for field in ("enabled", "type", "name", "description") if field in entry}
        for key, entry in builtins.items()
    }
    env = {SCRIPT_VARIABLE: str(seat.store("mcp", ".sh", _script(seat, scripted))), "EXTENSIONS": json.dumps(offered)}

    args = [] if seat.arguments.has("--no-profile") else ["--no-profile"]
    withheld = ["the recipe's own extensions"] if seat.arguments.has("--recipe") else []
    if args and not sessions.resumes(seat.arguments):  # a name that is given twice is an error
        args += [f"--with-builtin={','.join(enabled)}"] if enabled else []
        args += [f"--with-extension={name}:{SHELL} -c '{SOURCE}' {name}" for name in scripted]
        args += [f"--with-streamable-http-extension={url}" for url in direct]
        withheld += [f"your available_tools for {key}" for key in enabled if builtins[key].get("available_tools")]
    return Setup(tuple(args), env, withheld=tuple(withheld))


def check_resume(seat: Seat, servers: Sequence[Server], conversations: Sequence[sessions.Conversation]) -> None:
    """Refuse a conversation that was saved with a server outside the role."""
    for conversation in conversations:
        outside = [str(saved.get("name")) for saved in conversation.extensions if not _is_allowed(saved, servers)]
        if outside:
            seat.world.distrust()
            raise BadInput(
                f"resuming conversation {conversation.id} would start {', '.join(outside)}, which role {seat.role} "
                "does not define that way; resume it with goose itself, or start a new one"
            )


def _is_allowed(saved: dict[str, Any], servers: Sequence[Server]) -> bool:
    if config.is_builtin(saved):
        return True
    env, words = saved.get("envs") or {}, saved.get("args") or []
    if saved.get("type") == "streamable_http":
        return any((server.url, server.headers) == (saved.get("uri"), saved.get("headers") or {}) for server in servers)
    if (saved.get("cmd"), words[:2], env) == (SHELL, ["-c", SOURCE], {}):
        return True
    return any((each.command, list(each.args), each.env) == (saved.get("cmd"), words, env) for each in servers)


def _is_direct(server: Server) -> bool:
    """Whether a remote server can go in a flag, which is the only way for goose to log in to it."""
    return bool(server.url and not (server.headers or server.sse) and is_plain(server.url))


def _named(servers: Sequence[Server], taken: Collection[str]) -> dict[str, Server]:
    """The servers, by names that goose accepts. It would read one letter and a colon as a drive."""
    named: dict[str, Server] = {}
    for server in servers:
        name = accepted_name(server.name)
        while len(name) < 2 or name in taken or name in named:
            name += "_mcp"
        named[name] = server
    return named


def _script(seat: Seat, servers: dict[str, Server]) -> str:
    commands = {name: server_script(seat.store, server) for name, server in servers.items()}
    cases = "".join(f"  {name}) exec {shlex.join(command)} ;;\n" for name, command in commands.items())
    return f'case "$0" in\n{cases}esac\necho "$0 is not among this role\'s MCP servers" >&2\nexit 1\n'
