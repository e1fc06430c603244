"""Claude Code's own files: where they are, and what they say about servers."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from harness_adapters.claude.carrier import HISTORY
from harness_adapters.claude.declaration import OLDER_STATE, STATE, config_directory, state_path
from harness_adapters.protocol import Arguments
from harness_adapters.shared.loose_tables import Table, other_keys, table_at, with_texts
from harness_adapters.shared.set_up import is_log, logs_among
from policies import IS_MACOS
from policies.formats.documents import parse_json, read_mapping
from policies.formats.git_layout import main_checkout
from policies.mcp.servers import FoundServer
from policies.world import World, expand, repository_root

MANAGED = Path("/Library/Application Support/ClaudeCode" if IS_MACOS else "/etc/claude-code")
# Conversations, memory and what they refer to.
SHARED_FOLDERS = ("projects", "file-history", "paste-cache", "tasks", "agent-memory")
# What running sessions leave about. A seat keeps its own.
SCRATCH = ("backups", "cache", "debug", "plans", "rm-guard", "sessions", "statsig", "telemetry", "todos")
# Scratch files too, but the next bare session runs them.
EXECUTED_SCRATCH = ("daemon", "jobs", "session-env", "shell-snapshots")
SESSIONS_OUTPUT = ("downloads", "feedback-bundles", "image-cache", "teams", "uploads", "usage-data")

# Beginnings of names that come and go while a session runs.
_PASSING = (
    *(STATE, OLDER_STATE, HISTORY, ".cc-", ".credentials", ".last-", ".oauth", ".storage-write"),
    *("daemon.", "mcp-needs-auth"),
)
_MAX_STATE_BYTES = 128 << 20


def read_state(world: World, is_input: bool = False) -> Table:
    """Read `.claude.json`. Every run rewrites it, so by default the plan depends only on whether it exists."""
    world.kind(state_path(world))
    return (
        read_mapping(world if is_input else world.unrecorded(), state_path(world), parse_json, _MAX_STATE_BYTES) or {}
    )


def read_settings(world: World, directory: Path, name: str = "settings.json") -> Table:
    return read_mapping(world, directory / name, parse_json) or {}


def project_root(world: World) -> Path:
    """What Claude files trust, local servers and local settings under: a linked worktree's main checkout."""
    root = repository_root(world)
    return (main_checkout(world, root) or root) if root else world.cwd


def project_settings(world: World) -> Iterator[tuple[Path, Table]]:
    names = ("settings.json", "settings.local.json")
    paths = [each / ".claude" / name for each in (repository_root(world) or world.cwd, world.cwd) for name in names]
    for path in dict.fromkeys((*paths, project_root(world) / ".claude/settings.local.json")):
        yield path, read_settings(world, path.parent, path.name)


def managed_settings(world: World) -> list[Table]:
    """The administrator's files, weakest first."""
    folder = MANAGED / "managed-settings.d"
    names = [name for name in world.entries(folder, (".",)) if name.endswith(".json")]
    return [read_settings(world, MANAGED, "managed-settings.json"), *(read_settings(world, folder, n) for n in names)]


def reads_user_settings(arguments: Arguments) -> bool:
    sources = arguments.values("--setting-sources")
    return not arguments.has("--restricted") and (not sources or "user" in re.findall(r"\w+", sources[-1]))


def memory_directory(world: World, settings: Table) -> Path | None:
    """Where the user has moved Claude's memory to."""
    chosen = settings.get("autoMemoryDirectory")
    return expand(world, chosen, world.home) if isinstance(chosen, str) and chosen.startswith(("/", "~/")) else None


def lasting_entries(world: World) -> list[str]:
    """What the user keeps in the configuration directory: settings, commands, scripts that hooks run."""
    left_out = (*SHARED_FOLDERS, *SCRATCH, *EXECUTED_SCRATCH)
    names = world.entries(config_directory(world), _PASSING)
    return [name for name in names if name not in left_out and not name.endswith(".lock") and not is_log(name)]


def logs(world: World) -> list[str]:
    return logs_among(world.entries(config_directory(world), _PASSING))


def own_servers(world: World) -> list[FoundServer]:
    state, path = read_state(world), state_path(world)
    local = table_at(state, "projects", str(project_root(world)), "mcpServers")
    found = [*_found(table_at(state, "mcpServers"), "user", path), *_found(local, "project", path)]
    for directory in (world.cwd, *world.cwd.parents):
        servers = table_at(read_settings(world, directory, ".mcp.json"), "mcpServers")
        found += _found(servers, "project", directory / ".mcp.json")
    for root in _enabled_plugins(world):
        found += _plugin_servers(world, root)
    return found


def _found(servers: Table, scope: Literal["user", "project", "plugin"], path: Path) -> Iterator[FoundServer]:
    imported = ("command", "args", "env", "url", "headers")
    for name, server in servers.items():
        if isinstance(server, dict) and server.keys() & {"command", "url"}:
            definition = {key: server[key] for key in imported if server.get(key)}
            definition |= {"type": "sse"} if server.get("type") == "sse" else {}
            yield FoundServer(name, scope, path, definition, other_keys(server, (*imported, "type", "description")))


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
        rooted = with_texts(servers, lambda text: text.replace("${CLAUDE_PLUGIN_ROOT}", str(root)))
        yield from _found(table_at(rooted, "mcpServers") or rooted, "plugin", root / source if is_file else manifest)
