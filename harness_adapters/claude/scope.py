"""Holding Claude Code to a role's MCP servers. Strict mode does it, with or without a session home."""

import json
from collections.abc import Sequence
from dataclasses import replace

from harness_adapters.claude.config import MANAGED, project_settings, read_settings
from harness_adapters.claude.declaration import config_directory
from harness_adapters.protocol import Seat, Setup
from harness_adapters.shared.loose_tables import Table, table_at
from harness_adapters.shared.server_script import server_script
from policies.errors import BadInput
from policies.formats.documents import parse_json, read_mapping
from policies.mcp.servers import Server
from policies.world import expand

OWN_SCOPE_FLAGS = ("--mcp-config", "--strict-mcp-config")
# These hand the session to another process, which does not get our flags.
DETACHING_WORDS = (
    *("agents", "attach", "respawn", "remote-control", "rc"),
    *("--bg", "--background", "--cloud", "--desktop", "--environment", "--remote"),
)
_PREFIX = "CLAUDE_CODE_SHELL_PREFIX"


def scope(seat: Seat, servers: Sequence[Server]) -> Setup:
    _check_arguments(seat)
    if seat.world.kind(managed := MANAGED / "managed-mcp.json") != "absent":
        raise BadInput(
            f"{managed} makes Claude start its servers and no others; "
            "ask your administrator to use the allowedMcpServers setting instead"
        )
    strict = () if seat.arguments.has("--strict-mcp-config") else ("--strict-mcp-config",)
    setup = Setup(strict, env={"CLAUDE_CODE_DISABLE_AGENT_VIEW": "1"}, withheld=("background agents",))
    if seat.arguments.has(*OWN_SCOPE_FLAGS):
        return setup
    overridden = _project_variables(seat) if any(not server.url for server in servers) else {}
    definitions = {server.name: _definition(seat, server, overridden) for server in servers}
    path = seat.store("mcp", ".json", json.dumps({"mcpServers": definitions}, indent=2))
    # As two words, the flag would take the caller's prompt for a second file.
    return setup + Setup((f"--mcp-config={path}",))


def _check_arguments(seat: Seat) -> None:
    arguments = seat.arguments
    for word in DETACHING_WORDS:
        if arguments.has(word) and word not in arguments.values("--add-dir"):
            raise BadInput(f"claude {word} runs sessions outside the role's MCP scope; use agent-compose dispatch")
    if {"list", "get"}.intersection(arguments.values("mcp")):
        raise BadInput(f"claude mcp starts servers outside the role; use agent-compose mcp --role {seat.role}")
    for value in arguments.values("--agents"):
        if value.lstrip().startswith("{"):
            agents = parse_json(value, "--agents")
        else:
            agents = read_mapping(seat.world, expand(seat.world, value, seat.world.cwd), parse_json)
        for name, agent in table_at(agents).items():
            servers = table_at(agent).get("mcpServers") or []
            # A plain name only refers to a server that the session already has.
            if not isinstance(servers, list) or not all(isinstance(server, str) for server in servers):
                raise BadInput(f"--agents: {name!r} defines MCP servers; add them with agent-compose mcp add instead")


def _project_variables(seat: Seat) -> dict[str, str | None]:
    """The variables that a project's settings would give every server, each with the value to use instead."""
    world = seat.world
    theirs = {name: path for path, settings in project_settings(world) for name in table_at(settings, "env")}
    users_file = config_directory(world) / "settings.json"
    theirs = {name: path for name, path in theirs.items() if path != users_file}
    if not theirs:
        return {}
    if _PREFIX in theirs:
        raise BadInput(f"{theirs[_PREFIX]}: env.{_PREFIX} would wrap every MCP server; move it to {users_file}")
    # No other value is copied from the caller's environment: the sandbox may be hiding it.
    own: dict[str, str | None] = {name: world.variable(name) for name in ("PATH", "HOME") if name in theirs}
    own |= {name: str(value) for name, value in table_at(read_settings(world, users_file.parent), "env").items()}
    return {name: own.get(name) for name in theirs}


def _definition(seat: Seat, server: Server, overridden: dict[str, str | None]) -> Table:
    if server.url:
        headers = {"headers": server.headers} if server.headers else {}
        return {"type": "sse" if server.sse else "http", "url": server.url, **headers}
    # Claude ignores `cwd`, cannot remove a variable, and would expand `${...}` a second time.
    if server.cwd or overridden or any("${" in text for text in (server.command, *server.args, *server.env.values())):
        restored = {name: value for name, value in overridden.items() if value is not None}
        command, script = server_script(seat.store, replace(server, env=restored | server.env), unset=overridden)
        # Blank until the script runs, so that the likes of LD_PRELOAD do not reach the shell either.
        return {"command": command, "args": [script], "env": dict.fromkeys(overridden, "")}
    extras = {"args": list(server.args), "env": server.env}
    return {"command": server.command, **{key: value for key, value in extras.items() if value}}
