"""Holding Gemini CLI to a role's servers.

Only its user settings can define them, and its allow-list goes by name. A definition of the same name anywhere else
would replace ours, so each server gets a name that nothing else has.
"""

import json
import re
from collections.abc import Sequence

from harness_adapters.gemini import approvals, config, home
from harness_adapters.gemini.declaration import FOLDER, config_directory
from harness_adapters.protocol import HomeEntry, Seat, Setup
from harness_adapters.shared.loose_tables import Table, table_at
from policies.errors import BadInput
from policies.formats.documents import read_text
from policies.mcp.servers import SeatServer, Server
from policies.world import World

ALLOW_LIST = ("--allowed-mcp-server-names", "--allowedMcpServerNames")
OWN_SANDBOX = ("--sandbox", "-s")
# These start no session, and reject the allow-list.
IDLE_VERBS = ("extension", "extensions", "gemma", "hook", "hooks", "models", "skill", "skills")
_TUNING = ("timeout", "includeTools", "excludeTools", "trust")


def connects_to(server: Server) -> bool:
    """Its settings lie in the session home, so they get no secret. They also have no way to spell a `$`."""
    return not server.headers and not re.search(r"[$?@]", server.url or "")


def scope(seat: Seat, servers: Sequence[SeatServer]) -> Setup:
    _check(seat, servers)
    taken, users = _taken_names(seat), table_at(config.users_settings(seat.world), "mcpServers")
    definitions: Table = {}
    names: dict[str, str] = {}
    for server in servers:
        tuning = {key: value for key, value in table_at(users, server.name).items() if key in _TUNING}
        name = _free_name(server.name, {*taken, *definitions})
        definitions[name], names[name] = _definition(server) | tuning, server.name
    files = approvals.files(seat, names) if names else []
    policies = [str(seat.home / file.path) for file in files if seat.home]
    entries: tuple[HomeEntry, ...] = (*files, home.settings_with(seat, definitions, policies)) if seat.staged else ()
    setup = Setup(entries=entries) + _without_own_sandbox(seat)
    if seat.arguments.verb in IDLE_VERBS:
        return setup
    # An empty list allows every server.
    allowed = f"{ALLOW_LIST[0]}={','.join(definitions) or _free_name('none', {*taken, *users})}"
    # The caller's flag replaces the setting.
    again = [f"{approvals.POLICY}={path}" for path in policies if seat.arguments.has(approvals.POLICY)]
    return setup + Setup((allowed, *again))


def _check(seat: Seat, servers: Sequence[SeatServer]) -> None:
    if seat.arguments.verb == "mcp":
        raise BadInput(f"gemini mcp works on servers outside the role; use agent-compose mcp --role {seat.role}")
    if seat.arguments.has(*ALLOW_LIST):
        raise BadInput(f"{ALLOW_LIST[0]} would add servers to the role's; add them with agent-compose mcp add instead")
    if seat.arguments.has(*OWN_SANDBOX):
        raise BadInput("gemini --sandbox starts again in a container, which has no role; drop the flag")
    if servers and not seat.staged:
        raise BadInput(
            "Gemini CLI takes a role's MCP servers only from a session home that the launch stages; "
            "launch it without --repo-scope or a prepared home, or in a role with no servers"
        )


def _without_own_sandbox(seat: Seat) -> Setup:
    """It starts Gemini again in a container, which ours keeps out of reach and from which no gateway answers."""
    setting = table_at(config.users_settings(seat.world), "tools").get("sandbox")
    is_on = (seat.world.variable("GEMINI_SANDBOX") or str(setting)).lower() not in ("none", "false", "0")
    if seat.reach:
        return Setup(env={"GEMINI_SANDBOX": "false"}, withheld=("Gemini's own sandbox",) * is_on)
    return Setup(warnings=("the role's skills and MCP servers are out of reach in Gemini's own sandbox",) * is_on)


def _taken_names(seat: Seat) -> set[str]:
    world = seat.world
    layers = [data for _, _, data in config.other_layers(world)]
    taken = {"mcp", *(name for data in layers for name in table_at(data, "mcpServers"))}  # `mcp.serverCommand` has one
    # A subagent can define servers too. Any word in such a definition may be the name of one.
    overrides = [json.dumps(data.get("agents")) for data in (*layers, config.users_settings(world))]
    for text in (*overrides, *_subagents(world)):
        if re.search("mcp_?servers", text, re.I):
            taken.update(re.findall(r"[\w-]+", text))
    return taken


def _subagents(world: World) -> list[str]:
    folders = [top / "agents" for top in (config_directory(world), world.cwd / FOLDER, *config.extensions(world))]
    paths = [folder / name for folder in folders for name in world.entries(folder) if name.endswith(".md")]
    return [read_text(world, path) or "" for path in paths if world.kind(path) == "file"]


def _free_name(wanted: str, taken: set[str]) -> str:
    name = re.sub(r"[^\w-]", "-", wanted, flags=re.ASCII)
    while name in taken:
        name += "-role"
    return name


def _definition(server: SeatServer) -> Table:
    if server.url:
        return {"url": server.url, "type": "sse" if server.sse else "http"}
    if any("$" in word for word in (server.command, *server.args, *server.env.values())):
        raise BadInput(f"Gemini CLI would expand the $ in the command of {server.name}; rename what holds it")
    # In GitHub Actions it passes on no variable that is not named here.
    env = server.env | {name: f"${{{name}}}" for name in server.passed}
    return {"command": server.command, "args": list(server.args), "env": env}
