"""Claude Code's own files: where they are, and what they say about servers and providers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness_adapters.loose_tables import read_leniently, table_at, with_texts
from harness_adapters.model_providers import provider_footprint
from harness_adapters.protocol import Footprint
from policies.documents import parse_json, read_mapping
from policies.errors import BadInput
from policies.servers import FoundServer
from policies.world import World, directory_from, expand, repository_root

Table = dict[str, Any]

STATE = ".claude.json"
LOGIN = ".credentials.json"
HISTORY = "history.jsonl"
# Conversations, memory and what they refer to.
SHARED_FOLDERS = ("projects", "file-history", "paste-cache", "plans", "tasks", "agent-memory")
# What running sessions leave about. A seat keeps its own.
SCRATCH = ("backups", "cache", "debug", "rm-guard", "sessions", "statsig", "telemetry", "todos")
# Scratch files too, but the next bare session runs them.
EXECUTED_SCRATCH = ("daemon", "jobs", "session-env", "shell-snapshots")

# Beginnings of names that come and go while a session runs.
_PASSING = (STATE, ".cc-", ".credentials", ".last-", ".oauth", ".storage-write", HISTORY, "daemon.", "mcp-needs-auth")
_OBEYED = (
    *("CLAUDE.md", "settings.json", "settings.local.json", "daemon.json"),
    *("agents", "commands", "hooks", "output-styles", "plugins", "rules", "skills", "workflows"),
)
_MANAGED_SETTINGS = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))
_MAX_STATE_BYTES = 128 << 20
_HOSTS = ("api.anthropic.com", "claude.ai", "platform.claude.com")
_CREDENTIALS = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    *("ANTHROPIC_FOUNDRY_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"),
)
_CLOUDS = {"BEDROCK": "amazon-bedrock", "VERTEX": "google-vertex", "FOUNDRY": "azure"}


def config_directory(world: World) -> Path:
    return directory_from(world, "CLAUDE_CONFIG_DIR", ".claude")


def chosen_directory(world: World) -> Path | None:
    """The directory that the caller prepared for seats."""
    chosen = world.variable("AGENT_COMPOSE_CLAUDE_CONFIG_DIR")
    return expand(world, chosen, world.cwd) if chosen else None


def login_store(world: World) -> str | None:
    """The directory that the bare harness is told to keep its login in, as typed. Empty or None is `~/.claude`."""
    chosen = world.variable("CLAUDE_SECURESTORAGE_CONFIG_DIR")
    return world.variable("CLAUDE_CONFIG_DIR") if chosen is None else chosen


def state_path(world: World) -> Path:
    return (config_directory(world) if world.variable("CLAUDE_CONFIG_DIR") else world.home) / STATE


def read_state(world: World, is_input: bool = False) -> Table:
    """Every run rewrites this file, so by default only whether it exists is an input."""
    world.kind(state_path(world))
    return (
        read_mapping(world if is_input else world.unrecorded(), state_path(world), parse_json, _MAX_STATE_BYTES) or {}
    )


def read_settings(world: World, directory: Path, name: str = "settings.json") -> Table:
    return read_mapping(world, directory / name, parse_json) or {}


def project_settings(world: World) -> Iterator[tuple[Path, Table]]:
    for directory in dict.fromkeys((repository_root(world) or world.cwd, world.cwd)):
        for name in ("settings.json", "settings.local.json"):
            yield directory / ".claude" / name, read_settings(world, directory / ".claude", name)


def lasting_entries(world: World) -> list[str]:
    """What the user keeps in the configuration directory: settings, commands, scripts that hooks run."""
    left_out = (*SHARED_FOLDERS, *SCRATCH, *EXECUTED_SCRATCH)
    names = world.entries(config_directory(world), _PASSING)
    return [name for name in names if name not in left_out and not name.endswith(".lock")]


def own_servers(world: World) -> list[FoundServer]:
    state, path = read_state(world), state_path(world)
    local = table_at(state, "projects", str(repository_root(world) or world.cwd), "mcpServers")
    found = [FoundServer(name, "user", path, each) for name, each in _definitions(table_at(state, "mcpServers"))]
    found += [FoundServer(name, "project", path, each) for name, each in _definitions(local)]
    for directory in (world.cwd, *world.cwd.parents):
        servers = table_at(read_settings(world, directory, ".mcp.json"), "mcpServers")
        found += [FoundServer(name, "project", directory / ".mcp.json", each) for name, each in _definitions(servers)]
    for root in _enabled_plugins(world):
        found += _plugin_servers(world, root)
    return found


def _definitions(servers: Table) -> Iterator[tuple[str, Table]]:
    for name, server in servers.items():
        if isinstance(server, dict) and server.keys() & {"command", "url"}:
            definition = {key: server[key] for key in ("command", "args", "env", "url", "headers") if server.get(key)}
            yield name, definition | ({"type": "sse"} if server.get("type") == "sse" else {})


def plugins_directory(world: World) -> Path:
    chosen = world.variable("CLAUDE_CODE_PLUGIN_CACHE_DIR")
    return expand(world, chosen, world.cwd) if chosen else config_directory(world) / "plugins"


def _enabled_plugins(world: World) -> Iterator[Path]:
    layers = [read_settings(world, config_directory(world)), *(settings for _, settings in project_settings(world))]
    enabled = {plugin: on for layer in layers for plugin, on in table_at(layer, "enabledPlugins").items()}
    if any(enabled.values()):
        installed = table_at(read_settings(world, plugins_directory(world), "installed_plugins.json"), "plugins")
        for plugin, copies in installed.items():
            if enabled.get(plugin) and isinstance(copies, list):
                paths = [table_at(copy).get("installPath") for copy in copies]
                yield from [Path(path) for path in paths if isinstance(path, str)][:1]


def _plugin_servers(world: World, root: Path) -> Iterator[FoundServer]:
    manifest = root / ".claude-plugin/plugin.json"
    declared = read_settings(world, manifest.parent, manifest.name).get("mcpServers")
    for source in [".mcp.json", *(declared if isinstance(declared, list) else [declared])]:
        is_file = isinstance(source, str) and source.endswith(".json")
        servers = read_settings(world, root, source) if is_file else table_at(source)
        for name, definition in _definitions(table_at(servers, "mcpServers") or servers):
            rooted = with_texts(definition, lambda text: text.replace("${CLAUDE_PLUGIN_ROOT}", str(root)))
            yield FoundServer(name, "plugin", root / source if is_file else manifest, rooted)


def has_own_sandbox(world: World, flags: list[str]) -> bool:
    """`flags` are the values of `--settings`. Whatever a checkout holds can only switch it off."""
    checkout = repository_root(world) or world.cwd
    named = [expand(world, value, world.cwd) for value in flags[-1:] if not value.lstrip().startswith("{")]
    layers: list[tuple[Path | None, Table]] = []
    try:
        layers += [(None, read_settings(world, chosen_directory(world) or config_directory(world)))]
        layers += project_settings(world)
        layers += [(path, read_settings(world, path.parent, path.name)) for path in named]
        layers += [(None, table_at(parse_json(value, "--settings"))) for value in flags[-1:] if not named]
        layers += [(None, read_settings(world, each, "managed-settings.json")) for each in _MANAGED_SETTINGS]
    except BadInput:
        return False
    for path, settings in reversed(layers):
        enabled = table_at(settings, "sandbox").get("enabled")
        if enabled is not None and not (enabled is True and path and path.is_relative_to(checkout)):
            return enabled is True
    return False


def footprint(world: World, added: list[str]) -> Footprint:
    directory = config_directory(world)
    store = expand(world, login_store(world) or "~/.claude", world.cwd)
    configured = table_at(read_leniently(world, directory / "settings.json", parse_json), "env")

    def setting(name: str) -> str:
        return str(configured.get(name) or world.variable(name) or "")

    clouds = [cloud for cloud in _CLOUDS if setting(f"CLAUDE_CODE_USE_{cloud}").lower() in ("1", "true", "yes", "on")]
    endpoints = [setting(name) for name in ("ANTHROPIC_BASE_URL", *(f"ANTHROPIC_{each}_BASE_URL" for each in clouds))]
    provider = provider_footprint([_CLOUDS[cloud] for cloud in clouds], endpoints)
    pinned = [directory / name for name in dict.fromkeys((*_OBEYED, *EXECUTED_SCRATCH, *lasting_entries(world)))]
    prepared = [chosen] if (chosen := chosen_directory(world)) else []
    given = [expand(world, path, world.cwd) for path in added]
    return Footprint(
        # A token is refreshed by a rename, with locks beside it, so the whole directory has to be writable.
        writable=tuple(dict.fromkeys((directory, store, *prepared, *given))),
        # Claude prefers `.config.json`, the older name of its state file, wherever one exists.
        pinned=(*pinned, directory / ".config.json", directory / STATE, directory / "backups"),
        logins=(store / LOGIN, state_path(world), directory / "backups", *(each / LOGIN for each in prepared)),
        server_secrets=(state_path(world), directory / "backups"),
        project_settings=(".claude/settings.json", ".claude/settings.local.json", ".claude/hooks", ".mcp.json"),
        hosts=(*_HOSTS, *provider.hosts, *(["*.services.ai.azure.com"] if "FOUNDRY" in clouds else ())),
        grants=provider.grants,
        variables=_CREDENTIALS,
        stand_ins={".config.json": "remove"},
    )
