"""The layer of configuration that a launch adds to OpenCode's own, to hold the role's servers and skills.

Layers only merge, and any plugin can add a server. So ours loads a plugin that fixes the merged list.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness_adapters.opencode import config
from harness_adapters.opencode.declaration import GLOBAL_FILES, config_directory
from harness_adapters.protocol import Seat, Setup
from harness_adapters.shared.loose_tables import table_at, with_texts
from policies.errors import BadInput
from policies.mcp.servers import SeatServer
from policies.world import World

# Holds our layer when the caller's own is in OPENCODE_CONFIG_CONTENT, which may hold secrets and stays as it is.
_RELAY = "AGENT_COMPOSE_OPENCODE_CONFIG"

# Other plugins, earlier or later, change only a copy of the servers. OpenCode has found its directories by now, so
# the programs that it starts get the user's own values of the variables that moved them.
_GUARD = """\
const servers = %s
for (const [name, value] of Object.entries(%s)) {
  if (value === null) delete process.env[name]
  else process.env[name] = value
}
export default async () => ({
  config(config) {
    const get = () => JSON.parse(servers)
    Object.defineProperty(config, "mcp", { get, set() {}, enumerable: true, configurable: false })
  },
})
"""


def scope_setup(seat: Seat, servers: Sequence[SeatServer]) -> Setup:
    world = seat.world
    if not has_room(world):
        raise BadInput(f"the role needs one of OPENCODE_CONFIG and {config.CONTENT}, and both are set; unset one")
    pure = seat.arguments.has("--pure") or config.is_on(world, "OPENCODE_PURE")
    layers = config.user_layers(world) if pure else config.all_layers(world)
    # Should the guard fail to load, these still stay off.
    off = {name: {"enabled": False} for layer in layers for name in config.servers_in(layer)}
    own = config.merged_servers(world, [layer for layer in layers if layer.scope == "user"])
    definitions = {
        server.name: _definition(server) | (_tuning(world, server, own[server.name][1]) if server.name in own else {})
        for server in servers
    }
    setup = _without_plugins(seat, definitions, layers, off) if pure else extended(seat, Setup(), {"mcp": off})
    # Also with `--pure`, which a value such as `=false` undoes.
    restored = {name: world.variable(name) for name in config.moved_directories(seat)} if seat.staged else {}
    guard = seat.store("mcp", ".js", _GUARD % (json.dumps(json.dumps(definitions)), json.dumps(restored)))
    setup = extended(seat, setup, {"plugin": [guard.as_uri()]})
    return extended(seat, _with_skills(seat, setup, layers), {"instructions": _missed_instructions(seat, pure)})


def has_room(world: World) -> bool:
    return not (world.variable(config.CONTENT) and world.variable("OPENCODE_CONFIG"))


def extended(seat: Seat, setup: Setup, additions: dict[str, Any]) -> Setup:
    """Add keys to our layer, which is stored and shown. Lists grow."""
    variable = _RELAY if seat.world.variable(config.CONTENT) else config.CONTENT
    layer = json.loads(setup.env.get(variable) or json.dumps(config.SCHEMA))
    for key, value in additions.items():
        layer[key] = layer.get(key, []) + value if isinstance(value, list) else value
    env = {variable: json.dumps(layer, ensure_ascii=False)}  # `{file:...}` is read before escapes are
    if variable == _RELAY:
        env["OPENCODE_CONFIG"] = str(seat.store("notes", ".json", f"{{env:{_RELAY}}}"))
    return setup + Setup(env=env)


def _definition(server: SeatServer) -> dict[str, Any]:
    if server.url:
        return {"type": "remote", "url": server.url, "headers": server.headers}
    local = {"type": "local", "command": [server.command, *server.args], "environment": server.env}
    return local | ({"cwd": server.cwd} if server.cwd else {})


def _tuning(world: World, server: SeatServer, own: dict[str, Any]) -> dict[str, Any]:
    """What the user's entry of that name says and the inventory cannot. A token is refreshed only by its own client."""
    tuning = {"timeout": own["timeout"]} if isinstance(own.get("timeout"), int) else {}
    if own["oauth"] and config.filled(world, str(own.get("url"))) == server.url:
        client = {re.sub("_(.)", lambda found: found[1].upper(), key): value for key, value in own["oauth"].items()}
        return tuning | {"oauth": with_texts(client, lambda text: config.filled(world, text))}
    return tuning


def _without_plugins(
    seat: Seat, definitions: dict[str, dict[str, Any]], layers: list[config.OpenCodeConfig], off: dict[str, Any]
) -> Setup:
    """The scope when our plugin cannot load: known servers are switched off by name, and projects are not read."""
    if blocker := next(_beyond_our_layer(seat, layers), None):
        raise BadInput(f"without plugins the servers in {blocker} cannot be kept off; drop --pure and OPENCODE_PURE")
    mcp = dict(off)
    for wanted, definition in definitions.items():
        name = re.sub(r"[^\w-]", "_", wanted)
        while name in mcp:  # under a known name it would inherit that entry's environment
            name += "-role"
        rest = {key: value for key, value in definition.items() if key != "type"}
        is_remote = definition["type"] == "remote"  # a local one holds no secret
        mcp[name] = definition | (with_texts(rest, lambda value: _by_reference(seat, value)) if is_remote else {})
    withheld = ("the project's opencode.json and .opencode (with --pure they could add servers)",)
    setup = Setup(env={config.NO_PROJECT: "1"}, withheld=withheld if config.reads_project(seat.world) else ())
    return extended(seat, setup, {"mcp": mcp})


def _beyond_our_layer(seat: Seat, layers: list[config.OpenCodeConfig]) -> Iterator[Path | str]:
    """Configuration whose servers we cannot name, or that is read later and switches them on again."""
    world = seat.world
    if seat.home and not seat.staged:
        paths = [seat.home / each / name for each in (".config/opencode", ".opencode") for name in GLOBAL_FILES]
        yield from (path for path in paths if (config.read_config(world, path) or {}).get("mcp"))
    for address in (logins := config.logins(world)):
        if table_at(logins, address).get("type") == "wellknown":
            yield f"the remote config of {address}"
    for layer in layers:
        follows_relay = world.variable(config.CONTENT) and layer.path.parent != config_directory(world)
        if (follows_relay or layer.path.parent == config.managed_directory(world)) and _enables(layer):
            yield layer.path


def _enables(layer: config.OpenCodeConfig) -> bool:
    return any(entry.get("enabled") or "disabled" in entry for entry in config.servers_in(layer).values()) or bool(
        table_at(layer.data, "mcp", "servers")
    )


def _by_reference(seat: Seat, value: str) -> str:
    """A `{file:...}` reference that keeps `value` secret. OpenCode trims the file, so spaces stay outside it."""
    core = value.strip()
    return value.replace(core, f"{{file:{seat.store('mcp', '.txt', core)}}}", 1) if core else value


def _missed_instructions(seat: Seat, pure: bool) -> list[str]:
    """Files that OpenCode would pass over. It loads a path once, however often it is named."""
    world = seat.world
    paths = []
    if not seat.home:
        paths.append(world.cwd / "AGENTS.md")
    elif config.extra_directory(world):
        paths.append(seat.home / ".config/opencode/AGENTS.md")
    # The project's own go off with its configuration, and a projected AGENTS.md would hide its CLAUDE.md.
    if (pure or not seat.home) and config.reads_project(world):
        for name in config.instruction_names(world):
            upward = [directory / name for directory in config.project_directories(world)]
            if found := [path for path in upward if path not in paths and world.kind(path) == "file"]:
                # A projection carries the text of the CLAUDE.md beside it.
                paths += [path for path in found if pure or path != world.cwd / "CLAUDE.md"]
                break
    return list(map(str, paths))


def _with_skills(seat: Seat, setup: Setup, layers: list[config.OpenCodeConfig]) -> Setup:
    """List the folders of skills where OpenCode would miss the role's, or find the real home's too."""
    world = seat.world
    shared, upward = config.skill_folders(world), config.project_directories(world)
    finds_real_home = seat.home and (seat.staged or world.home in upward)
    if shared and not finds_real_home:
        return setup
    listed = [layer.data["skills"] for layer in layers if isinstance(layer.data.get("skills"), dict | list)]
    last = listed[-1] if listed else {}
    users = last.get("paths", []) if isinstance(last, dict) else [each for each in last if "://" not in str(each)]
    top = seat.home or world.cwd
    folders = [top / ".agents/skills", *(up / folder for up in (top, *upward) if up != world.home for folder in shared)]
    setup += Setup(env={"OPENCODE_DISABLE_EXTERNAL_SKILLS": "1"})
    return extended(seat, setup, {"skills": {"paths": [*dict.fromkeys(map(str, folders)), *users]}})
