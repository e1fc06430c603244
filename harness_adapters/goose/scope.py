"""The flags that start goose with the role's servers and no others.

goose saves each server's command with the conversation and runs it again on resume. So the command only names
the server, and a script that belongs to the launch says what that name runs now, if anything.
"""

import json
import shlex
from collections.abc import Collection, Sequence
from typing import Any

from harness_adapters.goose import config, sessions
from harness_adapters.goose.declaration import places
from harness_adapters.goose.saved_servers import SCRIPT_VARIABLE, SHELL, SOURCE, accepted_name
from harness_adapters.protocol import Seat, Setup
from harness_adapters.shared.addresses import is_plain
from policies.errors import BadInput
from policies.mcp.servers import SeatServer, Server

# The rest of the names that goose takes for its own extensions.
_RESERVED = ("chatrecall", "code_execution", "orchestrator", "summarize", "todo")
_FIELDS = ("enabled", "type", "name", "description", "available_tools")


def scope_setup(seat: Seat, servers: Sequence[SeatServer], builtins: dict[str, dict[str, Any]]) -> Setup:
    enabled = sorted(key for key, entry in builtins.items() if entry.get("enabled"))
    direct = [server.url for server in servers if server.url]
    taken = {*enabled, *config.DEFAULT_EXTENSIONS, *_RESERVED}
    scripted = _named([server for server in servers if not server.url], taken)
    # The model can switch on whatever `extensions` lists, and this variable replaces that key.
    offered = {key: {field: entry[field] for field in _FIELDS if field in entry} for key, entry in builtins.items()}
    env = {SCRIPT_VARIABLE: str(seat.store("mcp", ".sh", _script(scripted))), "EXTENSIONS": json.dumps(offered)}

    withheld = ("the recipe's own extensions",) if seat.arguments.has("--recipe") else ()
    if seat.arguments.has("--no-profile"):
        return Setup((), env, withheld=withheld)
    if sessions.resumes(seat.arguments):  # a name that is given twice is an error
        return Setup(("--no-profile",), env, withheld=withheld)
    args = [f"--with-extension={name}:{SHELL} -c '{SOURCE}' {name}" for name in scripted]
    args += [f"--with-streamable-http-extension={url}" for url in direct]
    return _with_builtins(seat, {key: builtins[key] for key in enabled}) + Setup(tuple(args), env, withheld=withheld)


def _with_builtins(seat: Seat, enabled: dict[str, dict[str, Any]]) -> Setup:
    """`--with-builtin` gives all of an extension's tools. goose obeys `available_tools` only in its profile."""
    limited = [key for key, entry in enabled.items() if entry.get("available_tools")]
    if limited and _profile_is_only_ours(seat):
        return Setup()
    whole = ",".join(key for key in enabled if key not in limited)
    phrases = tuple(f"goose's {key} extension, whose available_tools cannot be held here" for key in limited)
    remedy = "it needs a staged home, no plugins and no --recipe"
    return Setup(
        ("--no-profile", *[f"--with-builtin={whole}"] * bool(whole)),
        withheld=phrases,
        warnings=tuple(f"this seat starts without {phrase}; {remedy}" for phrase in phrases),
    )


def _profile_is_only_ours(seat: Seat) -> bool:
    """Whether goose would start no more than `EXTENSIONS` lists. A recipe and plugins bring servers of their own."""
    if not (seat.home and seat.staged) or seat.arguments.has("--recipe"):
        return False
    folders = (seat.world.cwd / ".agents", places(seat.world).agents, seat.home / ".agents")
    return not any(seat.world.entries(folder / "plugins") for folder in folders)


def check_resume(seat: Seat, servers: Sequence[SeatServer], conversations: Sequence[sessions.Conversation]) -> None:
    """Refuse a conversation that was saved with a server outside the role."""
    for conversation in conversations:
        outside = [str(saved.get("name")) for saved in conversation.extensions if not _is_allowed(saved, servers)]
        if outside:
            seat.world.distrust()
            raise BadInput(
                f"resuming conversation {conversation.id} would start {', '.join(outside)}, which role {seat.role} "
                "does not define that way; resume it with goose itself, or start a new one"
            )


def _is_allowed(saved: dict[str, Any], servers: Sequence[SeatServer]) -> bool:
    if config.is_builtin(saved):
        return True
    # goose would start such a one by itself, with no gateway to limit its tools.
    whole = [server.served or server for server in servers if not server.tools]
    env, words = saved.get("envs") or {}, saved.get("args") or []
    if saved.get("type") == "streamable_http":
        return any((each.url, each.headers) == (saved.get("uri"), saved.get("headers") or {}) for each in whole)
    if (saved.get("cmd"), words[:2], env) == (SHELL, ["-c", SOURCE], {}):
        return True
    return any((each.command, list(each.args), each.env) == (saved.get("cmd"), words, env) for each in whole)


def connects_to(server: Server) -> bool:
    """Whether a remote server can go in a flag, which is the only way for goose to log in to it."""
    return bool(server.url and not (server.headers or server.sse) and is_plain(server.url))


def _named(servers: Sequence[SeatServer], taken: Collection[str]) -> dict[str, SeatServer]:
    """The servers, by names that goose accepts. It would read one letter and a colon as a drive."""
    named: dict[str, SeatServer] = {}
    for server in servers:
        name = accepted_name(server.name)
        while len(name) < 2 or name in taken or name in named:
            name += "_mcp"
        named[name] = server
    return named


def _script(servers: dict[str, SeatServer]) -> str:
    def command_of(server: SeatServer) -> list[str]:
        variables = [f"{name}={value}" for name, value in server.env.items()]
        return [*(["/usr/bin/env", *variables] if variables else []), server.command, *server.args]

    commands = {name: command_of(server) for name, server in servers.items()}
    cases = "".join(f"  {name}) exec {shlex.join(command)} ;;\n" for name, command in commands.items())
    return f'case "$0" in\n{cases}esac\necho "$0 is not among this role\'s MCP servers" >&2\nexit 1\n'
