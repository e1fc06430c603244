"""Codex's own files: where they are, and the user's and a project's layers of configuration."""

import re
from pathlib import Path
from typing import NamedTuple

from harness_adapters.codex.declaration import (
    CONFIG,
    PASSING,
    codex_home,
    default_database_directory,
)
from harness_adapters.protocol import Arguments
from harness_adapters.shared.loose_tables import Table, table_at, texts_in
from policies.formats.documents import parse_toml, read_mapping
from policies.formats.git_layout import main_checkout
from policies.world import World, expand

SHARED_FOLDERS = (
    *("sessions", "archived_sessions", "generated_images", "memories", "memories_v2"),
    # These keep two sessions from writing one conversation, or spending one refresh token.
    *("thread-writer-locks", "mcp-oauth-locks"),
)
# Installed plugins, and the marketplaces that they came from.
PLUGIN_FOLDERS = ("plugins", ".tmp")
# Scratch files that the next bare session runs.
EXECUTED_SCRATCH = ("app-server-control", "app-server-daemon", "shell_snapshots", "tmp")
# What a ChatGPT workspace delivered when Codex last asked.
CLOUD_CACHE = "cloud-config-bundle-cache.json"

# What running sessions leave about. A seat keeps its own.
_SCRATCH = ("cache", "log", "installation_id", "models_cache.json", "version.json", ".sandbox_migration")


class Layer(NamedTuple):
    path: Path
    table: Table

    @property
    def servers(self) -> dict[str, Table]:
        return {name: table_at(server) for name, server in table_at(self.table, "mcp_servers").items()}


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


def working_directory(world: World, arguments: Arguments) -> Path:
    chosen = arguments.values("-C", "--cd")
    return world.resolve(world.cwd / chosen[-1]) if chosen else world.cwd


def project_directories(world: World, cwd: Path, beneath: list[Layer]) -> list[Path]:
    """From the project's root down to `cwd`."""
    chosen = last_value(beneath, "project_root_markers")
    markers = texts_in(chosen) if isinstance(chosen, list) else [".git"]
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
    left_out = (*SHARED_FOLDERS, *PLUGIN_FOLDERS, *_SCRATCH, *EXECUTED_SCRATCH)
    names = world.entries(codex_home(world), PASSING)
    return [name for name in names if name not in left_out and not name.endswith(".lock") and ".sqlite" not in name]


def database_directory(world: World, layers: list[Layer]) -> Path:
    if isinstance(chosen := last_value(layers, "sqlite_home"), str):
        return expand(world, chosen, codex_home(world))
    return default_database_directory(world)
