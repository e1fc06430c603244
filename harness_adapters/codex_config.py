"""Codex's own files: its layers of configuration, and what they say about servers and providers."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness_adapters.codex_overrides import callers_settings
from harness_adapters.loose_tables import table_at
from harness_adapters.model_providers import provider_footprint
from harness_adapters.protocol import Arguments, Footprint
from policies.documents import parse_json, parse_toml, read_mapping
from policies.errors import BadInput
from policies.git_layout import main_checkout
from policies.servers import FoundServer
from policies.world import World, directory_from, expand

Table = dict[str, Any]

CONFIG = "config.toml"
SYSTEM_CONFIG = Path("/etc/codex/config.toml")
INSTRUCTIONS = ("AGENTS.override.md", "AGENTS.md")
LOGINS = ("auth.json", ".credentials.json")
SHARED_FILES = ("history.jsonl", "session_index.jsonl", "session_index.jsonl.lock")
# Conversations and memory, and the locks that keep two sessions from writing one conversation.
SHARED_FOLDERS = ("sessions", "archived_sessions", "memories", "thread-writer-locks")
# Installed plugins, and the marketplaces that they came from.
PLUGIN_FOLDERS = ("plugins", ".tmp")
NO_SANDBOX_FLAGS = ("--dangerously-bypass-approvals-and-sandbox", "--yolo")

# What running sessions leave about. A seat keeps its own.
_SCRATCH = ("cache", "log", "installation_id", "models_cache.json", "version.json", ".sandbox_migration")
_EXECUTED_SCRATCH = ("app-server-control", "app-server-daemon", "shell_snapshots", "tmp")
# Beginnings of names that come and go while a session runs. Most are SQLite databases and their journals.
_PASSING = (
    *(*LOGINS, *SHARED_FILES, ".auth", ".tmp"),
    *("goals_", "logs_", "memories_", "queue_", "state_", "thread_history_", "turn_metadata_"),
)
_OBEYED = (CONFIG, *INSTRUCTIONS, ".env", "hooks.json", "agents", "packages", "prompts", "rules", "skills")
# A permission profile of the user's own may or may not confine.
_CONFINING = {"sandbox_mode": ("read-only", "workspace-write"), "default_permissions": (":read-only", ":workspace")}
_MANIFESTS = (".codex-plugin/plugin.json", ".claude-plugin/plugin.json", ".cursor-plugin/plugin.json", "plugin.json")
_CREDENTIALS = ("OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "AWS_BEARER_TOKEN_BEDROCK")


class Layer(NamedTuple):
    path: Path
    table: Table

    @property
    def servers(self) -> dict[str, Table]:
        return {name: table_at(server) for name, server in table_at(self.table, "mcp_servers").items()}


def codex_home(world: World) -> Path:
    return directory_from(world, "CODEX_HOME", ".codex")


def read_layer(world: World, path: Path) -> Layer:
    return Layer(path, read_mapping(world, path, parse_toml) or {})


def user_layers(world: World, directory: Path, arguments: Arguments) -> list[Layer]:
    """The base file, then the caller's profile."""
    if arguments.has("--ignore-user-config"):
        return []
    # Codex itself rejects any other name.
    profiles = [name for name in arguments.values("-p", "--profile") if re.fullmatch(r"[\w-][\w.-]*", name)]
    return [read_layer(world, directory / name) for name in (CONFIG, *(f"{each}.{CONFIG}" for each in profiles[-1:]))]


def last_value(layers: list[Layer], key: str) -> object:
    return next((layer.table[key] for layer in reversed(layers) if key in layer.table), None)


def _texts(value: object) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def working_directory(world: World, arguments: Arguments) -> Path:
    chosen = arguments.values("-C", "--cd")
    return world.resolve(world.cwd / chosen[-1]) if chosen else world.cwd


def project_directories(world: World, cwd: Path, beneath: list[Layer]) -> list[Path]:
    """From the project's root down to `cwd`."""
    chosen = last_value(beneath, "project_root_markers")
    markers = _texts(chosen) if isinstance(chosen, list) else [".git"]
    upwards = [cwd, *cwd.parents]
    for depth, directory in enumerate(upwards):
        # Codex looks past an empty `.git` directory, such as its own sandbox leaves.
        if any(_marks_root(world, directory / marker) for marker in markers):
            return upwards[depth::-1]
    return [cwd]


def _marks_root(world: World, path: Path) -> bool:
    kind = world.kind(path)
    return world.kind(path / "HEAD") != "absent" if kind == "directory" and path.name == ".git" else kind != "absent"


def project_layers(world: World, directories: list[Path], home: Path) -> list[Layer]:
    """Trusted or not, since trust can be given after the launch."""
    return [read_layer(world, each / ".codex" / CONFIG) for each in directories if each / ".codex" != home]


def is_trusted(world: World, directories: list[Path], layers: list[Layer]) -> bool:
    # A linked worktree shares its main checkout's trust.
    keys = filter(None, (directories[-1], directories[0], main_checkout(world, directories[0])))
    levels = (table_at(each.table, "projects", str(key)).get("trust_level") for key in keys for each in layers[::-1])
    return next(filter(None, levels), None) == "trusted"


def lasting_entries(world: World) -> list[str]:
    """What the user keeps in Codex's home: rules, agents, hooks, files that the configuration names."""
    left_out = (*SHARED_FOLDERS, *PLUGIN_FOLDERS, *_SCRATCH, *_EXECUTED_SCRATCH)
    names = world.entries(codex_home(world), _PASSING)
    return [name for name in names if name not in left_out and not name.endswith(".lock") and ".sqlite" not in name]


def plugin_servers(world: World, home: Path) -> Iterator[tuple[str, Path, Layer]]:
    """Each installed plugin's id and root, with a layer for each of its files that may define servers."""

    def folders(directory: Path) -> list[Path]:
        return [directory / name for name, kind in world.entries(directory).items() if kind in ("directory", "link")]

    for marketplace in folders(home / "plugins/cache"):
        for plugin in folders(marketplace):
            for root in folders(plugin):
                yield from ((f"{plugin.name}@{marketplace.name}", root, each) for each in _plugin_layers(world, root))


def _plugin_layers(world: World, root: Path) -> Iterator[Layer]:
    present = world.entries(root)
    sources: list[tuple[Path, object]] = [(root, name) for name in (".mcp.json", "mcp.json") if name in present]
    for manifest in (root / name for name in _MANIFESTS if name.partition("/")[0] in present):
        declared = (read_mapping(world, manifest, parse_json) or {}).get("mcpServers")
        sources += [(manifest, each) for each in (declared if isinstance(declared, list) else [declared])]
    for path, source in sources:
        if isinstance(source, str):
            path = root / source
            source = read_mapping(world, path, parse_json)
        yield Layer(path, {"mcp_servers": table_at(source, "mcpServers") or table_at(source)})


def own_servers(world: World) -> list[FoundServer]:
    home = codex_home(world)
    user = read_layer(world, home / CONFIG)
    projects = project_layers(world, project_directories(world, world.cwd, [user]), home)
    found = [FoundServer(name, "user", user.path, each) for name, each in _definitions(user, None)]
    for layer in projects:
        found += [FoundServer(name, "project", layer.path, each) for name, each in _definitions(layer, None)]
    for plugin, root, layer in plugin_servers(world, home):
        if (switch := table_at(user.table, "plugins").get(plugin)) is not None and table_at(switch).get("enabled", 1):
            found += [FoundServer(name, "plugin", layer.path, each) for name, each in _definitions(layer, root)]
    return found


def _definitions(layer: Layer, root: Path | None) -> Iterator[tuple[str, Table]]:
    for name, server in layer.servers.items():
        if server.get("enabled") is False or not server.keys() & {"command", "url"}:
            continue
        env = {variable: f"${{{variable}}}" for variable in _texts(server.get("env_vars"))} | table_at(server, "env")
        headers = table_at(server, "headers") | table_at(server, "http_headers")
        headers |= {header: f"${{{variable}}}" for header, variable in table_at(server, "env_http_headers").items()}
        if variable := server.get("bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{variable}}}"
        definition = {key: server.get(key) for key in ("command", "args", "cwd", "url")}
        if root and isinstance(server.get("cwd"), str):
            definition["cwd"] = str(root / server["cwd"])
        yield name, {key: value for key, value in (definition | {"env": env, "headers": headers}).items() if value}


def footprint(world: World, arguments: Arguments) -> Footprint:
    home = codex_home(world)
    layers: list[Layer] = []
    # Seats of other harnesses ask too. Codex's own launch refuses such a file at `mcp-scope`.
    with contextlib.suppress(BadInput):
        layers = user_layers(world, home, arguments)
    name = str(last_value(layers, "model_provider") or "openai")
    provider = {key: value for each in layers for key, value in table_at(each.table, "model_providers", name).items()}
    endpoints = [provider.get("base_url"), *(last_value(layers, f"{key}_base_url") for key in ("openai", "chatgpt"))]
    needs = provider_footprint(["openai", "amazon-bedrock" if "aws" in provider else name], endpoints)
    keys = [provider.get("env_key"), *table_at(provider, "env_http_headers").values()]
    given = [expand(world, path, working_directory(world, arguments)) for path in arguments.values("--add-dir")]
    given += [working_directory(world, arguments)] if arguments.has("-C", "--cd") else []
    names = lasting_entries(world)
    pinned = dict.fromkeys((*_OBEYED, *PLUGIN_FOLDERS, *_EXECUTED_SCRATCH, *names))
    return Footprint(
        # A token is refreshed by a rename, with a lock beside it, so the whole directory has to be writable.
        writable=tuple(dict.fromkeys((home, database_directory(world, layers), *given))),
        pinned=tuple(home / name for name in pinned),
        logins=tuple(home / name for name in LOGINS),
        # Only those that exist: one that does not must stay pinned, so that no seat makes it.
        server_secrets=tuple(home / name for name in names if CONFIG in name),
        project_settings=(f".codex/{CONFIG}", ".codex/hooks.json", ".codex/rules"),
        hosts=needs.hosts,
        grants=needs.grants,
        variables=(*_CREDENTIALS, *(key for key in keys if isinstance(key, str))),
        stand_ins={".tmp": "directory"},
    )


def has_own_sandbox(world: World, arguments: Arguments) -> bool:
    """On unless something switches it off. A project can, trusted or not, since trust can be given later."""
    if arguments.has(*NO_SANDBOX_FLAGS):
        return False
    if modes := arguments.values("-s", "--sandbox"):
        return modes[-1] in _CONFINING["sandbox_mode"]
    home = codex_home(world)
    try:
        layers = [read_layer(world, SYSTEM_CONFIG), *user_layers(world, home, arguments)]
        directories = project_directories(world, working_directory(world, arguments), layers)
        projects = project_layers(world, directories, home)
    except BadInput:
        return False
    flags = callers_settings(arguments)
    for key, confining in _CONFINING.items():
        in_files = [last_value(layers, key), *(each.table.get(key) for each in projects)]
        if any(value not in (None, *confining) for value in ([flags[key,]] if (key,) in flags else in_files)):
            return False
    return True


def database_directory(world: World, layers: list[Layer]) -> Path:
    home = codex_home(world)
    if isinstance(chosen := last_value(layers, "sqlite_home"), str):
        return expand(world, chosen, home)
    return expand(world, world.variable("CODEX_SQLITE_HOME") or str(home), world.cwd)
