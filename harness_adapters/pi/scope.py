"""Holding pi to a role's servers.

Its MCP client is an extension. The launch switches that off, and loads the same client again with a fixed list.
If ours fails to load, no server starts.
"""

import json
import re
from collections.abc import Sequence

from harness_adapters.pi import config
from harness_adapters.pi.activity import MARK, MARKS_VARIABLE
from harness_adapters.pi.config import SETTINGS
from harness_adapters.pi.declaration import FOLDER, config_directory
from harness_adapters.protocol import Seat, Setup
from harness_adapters.shared.loose_tables import Table, read_leniently, table_at
from policies.errors import BadInput
from policies.formats.documents import parse_json
from policies.mcp.servers import SeatServer

NO_SERVERS, OWN_DIRECTORY = "--no-mcp", "--agent-dir"
NO_EXTENSIONS = ("--no-extensions", "-ne")
# These start no session, and work only as the first argument.
IDLE_VERBS = ("auth", "config", "install", "list", "remove", "uninstall", "update")
_TUNING = ("description", "exposure", "timeout", "toolExposure")
_OTHER_CLIENT = "pi-mcp-adapter"
# Other extensions can register servers, which the client gets from `getMcpServers`.
_CLIENT = """\
import { createMcpExtension } from "@earendil-works/pi-coding-agent"
const servers = %s
const loadConfig = () => ({ servers: JSON.parse(servers), errors: [] })
const client = createMcpExtension({ loadConfig, updateConfig() {} })
export default (pi) => client(Object.create(pi, { getMcpServers: { value: () => [] } }))
"""
# Several seats can write to one folder of logs, and only this tells whose each prompt is.
_MARKING = f"""\
export default (pi) => {{
  pi.on("before_agent_start", () => {{ pi.appendEntry("{MARK}", {{ launch: process.env.AGENT_COMPOSE_LAUNCH_ID }}) }})
}}
"""


def other_clients(settings: Table) -> list[str]:
    """The extensions that are known to start MCP servers from files of their own."""
    sources = [
        config.source_of(each) for key in ("packages", "extensions") for each in config.entries_of(settings, key)
    ]
    return [source for source in sources if _OTHER_CLIENT in source and not source.startswith(("-", "!"))]


def scope(seat: Seat, servers: Sequence[SeatServer]) -> Setup:
    if seat.arguments.verb in IDLE_VERBS:
        return Setup()
    _check(seat)
    setup = Setup((NO_SERVERS, "--extension", str(seat.store("notes", ".js", _MARKING))), {MARKS_VARIABLE: "1"})
    if not servers:
        return setup
    users = table_at(config.users_file(seat.world, "mcp.json"), "mcpServers")
    entries: dict[str, Table] = {}
    for server in servers:
        name = re.sub(r"[^\w-]", "_", server.name, flags=re.ASCII)
        while name.replace("-", "_") in entries:  # to pi these are one name
            name += "-role"
        tuning = {key: value for key, value in table_at(users, server.name).items() if key in _TUNING}
        definition = {**_definition(server), "exposure": "direct", **tuning}
        entries[name.replace("-", "_")] = {"name": name, "config": definition, "source": "the role", "scope": "global"}
    client = seat.store("mcp", ".js", _CLIENT % json.dumps(json.dumps(list(entries.values()))))
    return setup + Setup(("--extension", str(client)))


def _check(seat: Seat) -> None:
    world = seat.world
    if seat.arguments.verb == "mcp":
        raise BadInput(f"pi mcp works on servers outside the role; use agent-compose mcp --role {seat.role}")
    if seat.arguments.has(OWN_DIRECTORY):
        raise BadInput(f"pi {OWN_DIRECTORY} would leave the role behind; set PI_CODING_AGENT_DIR instead")
    users = seat.prepared_home / FOLDER if seat.prepared_home else config_directory(world)
    folders = [world.cwd / ".pi", *([] if seat.staged else [users])]  # a staged home's settings are without them
    for path in () if seat.arguments.has(*NO_EXTENSIONS) else (folder / SETTINGS for folder in folders):
        for source in other_clients(read_leniently(world, path, parse_json)):
            raise BadInput(f"{path}: {source} would start MCP servers outside the role; remove it, or pass -ne")


def _definition(server: SeatServer) -> Table:
    if server.url:
        return {"url": server.url, "headers": {name: _literal(value) for name, value in server.headers.items()}}
    env = {name: _literal(value) for name, value in server.env.items()} | {name: f"${name}" for name in server.passed}
    return {"command": server.command, "args": list(server.args), "env": env}


def _literal(value: str) -> str:
    """pi expands variables in a value, and runs one that starts with `!`."""
    return re.sub(r"\$|^!", r"$\g<0>", value)
