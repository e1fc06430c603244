"""Holding Claude Code to a role's MCP servers. Strict mode does it, with or without a session home."""

import json
import re
from collections.abc import Sequence

from harness_adapters.claude.config import MANAGED, project_settings, read_settings
from harness_adapters.claude.declaration import config_directory
from harness_adapters.protocol import Seat, Setup
from harness_adapters.shared.loose_tables import Table, table_at
from policies.errors import BadInput
from policies.formats.documents import parse_json, read_mapping
from policies.mcp.servers import SeatServer
from policies.mcp.tool_scope import ToolScope
from policies.world import World, expand

OWN_SCOPE_FLAGS = ("--mcp-config", "--strict-mcp-config")
# These hand the session to another process, which does not get our flags.
DETACHING_WORDS = (
    *("agents", "attach", "respawn", "remote-control", "rc"),
    *("--bg", "--background", "--cloud", "--desktop", "--environment", "--remote"),
)
_PREFIX = "CLAUDE_CODE_SHELL_PREFIX"


def scope(seat: Seat, servers: Sequence[SeatServer]) -> Setup:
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
    local = [server for server in servers if not server.url]
    overridden = (
        _project_variables(seat, {name for each in local for name in each.passed if each.served}) if local else {}
    )
    definitions = {server.name: _definition(server, overridden) for server in servers}
    path = seat.store("mcp", ".json", json.dumps({"mcpServers": definitions}, indent=2))
    # As two words, the flag would take the caller's prompt for a second file.
    setup += Setup((f"--mcp-config={path}",))
    denied = [rule for server in servers if server.url and server.tools for rule in _denials(server.name, server.tools)]
    return setup + Setup((f"--disallowedTools={','.join(denied)}",) if denied else ())


def limits_tools(tools: ToolScope) -> bool:
    """Claude's deny rules take `*`, and nothing allows only some tools."""
    return not tools["allowed"] and all(re.fullmatch(r"[\w*-]+", pattern, re.ASCII) for pattern in tools["blocked"])


def _denials(server: str, tools: ToolScope) -> list[str]:
    patterns = dict.fromkeys(each for pattern in tools["blocked"] for each in (pattern, pattern.lower()))
    return [f"mcp__{re.sub(r'[^A-Za-z0-9_-]', '_', server)}__{pattern}" for pattern in patterns]


def server_variables(world: World) -> dict[str, str]:
    users = table_at(read_settings(world, config_directory(world)), "env")
    return {name: str(value) for name, value in users.items()} | {"CLAUDE_PROJECT_DIR": str(world.cwd)}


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


def _project_variables(seat: Seat, needed: set[str]) -> dict[str, str]:
    """The variables that a project's settings would give every server, each with the value to use instead."""
    world = seat.world
    theirs = {name: path for path, settings in project_settings(world) for name in table_at(settings, "env")}
    users_file = config_directory(world) / "settings.json"
    theirs = {name: path for name, path in theirs.items() if path != users_file}
    if not theirs:
        return {}
    if _PREFIX in theirs:
        raise BadInput(f"{theirs[_PREFIX]}: env.{_PREFIX} would wrap every MCP server; move it to {users_file}")
    for name in needed & theirs.keys():
        raise BadInput(f"{theirs[name]}: env.{name} would take the place of the role's MCP servers; remove it")
    # No other value is copied from the caller's environment: the sandbox may be hiding it.
    own: dict[str, str] = {name: world.variable(name) or "" for name in ("PATH", "HOME") if name in theirs}
    own |= {name: str(value) for name, value in table_at(read_settings(world, users_file.parent), "env").items()}
    return {name: own.get(name, "") for name in theirs}


def _definition(server: SeatServer, overridden: dict[str, str]) -> Table:
    if server.url:
        headers = {"headers": server.headers} if server.headers else {}
        return {"type": "sse" if server.sse else "http", "url": server.url, **headers}
    return {"command": server.command, "args": list(server.args), "env": overridden | server.env}
