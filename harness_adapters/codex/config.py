"""Codex's layers of configuration: an administrator's, the user's, a project's and the `-c` flags."""

import contextlib
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from harness_adapters.codex import declaration
from harness_adapters.codex.declaration import CONFIG, PASSING, SYSTEM, codex_home
from harness_adapters.protocol import Arguments
from harness_adapters.shared.loose_tables import Table, read_leniently, table_at, texts_in
from harness_adapters.shared.set_up import is_log, logs_among
from policies.errors import BadInput
from policies.formats.documents import decode, parse_json, parse_toml, read_mapping
from policies.formats.git_layout import main_checkout
from policies.world import World, expand

# These keep two sessions from writing one conversation, or spending one refresh token.
LOCKS = ("thread-writer-locks", "mcp-oauth-locks")
SHARED_FOLDERS = ("sessions", "archived_sessions", "generated_images", "memories", "memories_v2", *LOCKS)
# Installed plugins, and the marketplaces that they came from.
PLUGIN_FOLDERS = ("plugins", ".tmp")
# Scratch files that the next bare session runs.
EXECUTED_SCRATCH = ("app-server-control", "app-server-daemon", "shell_snapshots", "tmp")
# What a ChatGPT workspace delivered when Codex last asked.
CLOUD_CACHE = "cloud-config-bundle-cache.json"

# What running sessions leave about. A seat keeps its own.
_SCRATCH = ("cache", "log", "installation_id", "models_cache.json", "version.json", ".sandbox_migration")


class CodexConfig(NamedTuple):
    path: Path
    table: Table

    @property
    def servers(self) -> dict[str, Table]:
        return {name: table_at(server) for name, server in table_at(self.table, "mcp_servers").items()}


def read_layer(world: World, path: Path) -> CodexConfig:
    return CodexConfig(path, read_mapping(world, path, parse_toml) or {})


def user_layers(world: World, directory: Path, arguments: Arguments) -> list[CodexConfig]:
    """The base file, then the caller's profile."""
    if arguments.has("--ignore-user-config"):
        return []
    # Codex itself rejects any other name.
    profiles = [name for name in arguments.values("-p", "--profile") if re.fullmatch(r"[\w-][\w.-]*", name)]
    return [read_layer(world, directory / name) for name in (CONFIG, *(f"{each}.{CONFIG}" for each in profiles[-1:]))]


def last_value(layers: list[CodexConfig], key: str) -> object:
    return next((layer.table[key] for layer in reversed(layers) if key in layer.table), None)


def chosen_provider(layers: list[CodexConfig], arguments: Arguments) -> tuple[str, Table]:
    name = str(callers_settings(arguments).get(("model_provider",)) or last_value(layers, "model_provider") or "openai")
    tables = [table_at(each.table, "model_providers", name) for each in layers]
    return name, {key: value for table in tables for key, value in table.items()}


def key_variables(provider: Table) -> tuple[str, ...]:
    return tuple(texts_in([provider.get("env_key"), *table_at(provider, "env_http_headers").values()]))


def working_directory(world: World, arguments: Arguments) -> Path:
    chosen = arguments.values("-C", "--cd")
    return world.resolve(world.cwd / chosen[-1]) if chosen else world.cwd


def project_directories(world: World, cwd: Path, beneath: list[CodexConfig]) -> list[Path]:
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


def project_layers(world: World, directories: list[Path], home: Path) -> list[CodexConfig]:
    """The project's layers, trusted or not, since trust can be given after the launch."""
    return [read_layer(world, each / ".codex" / CONFIG) for each in directories if each / ".codex" != home]


def _is_trusted(world: World, directories: list[Path], layers: list[CodexConfig]) -> bool:
    # A linked worktree shares its main checkout's trust.
    keys = filter(None, (directories[-1], directories[0], main_checkout(world, directories[0])))
    levels = (table_at(each.table, "projects", str(key)).get("trust_level") for key in keys for each in layers[::-1])
    return next(filter(None, levels), None) == "trusted"


def loaded_layers(world: World, home: Path, arguments: Arguments) -> tuple[list[CodexConfig], bool]:
    """The files that Codex loads, weakest first, and whether it trusts the project."""
    layers = with_admin_layers(world, user_layers(world, home, arguments))
    directories = project_directories(world, working_directory(world, arguments), layers)
    is_trusted = _is_trusted(world, directories, layers)
    return layers + (project_layers(world, directories, home) if is_trusted else []), is_trusted


def lasting_entries(world: World) -> list[str]:
    """What the user keeps in Codex's home: rules, agents, hooks, files that the configuration names."""
    left_out = (*SHARED_FOLDERS, *PLUGIN_FOLDERS, *_SCRATCH, *EXECUTED_SCRATCH)
    names = [name for name in world.entries(codex_home(world), PASSING) if not is_log(name)]
    return [name for name in names if name not in left_out and not name.endswith(".lock") and ".sqlite" not in name]


def logs(world: World) -> list[str]:
    return logs_among(world.entries(codex_home(world), PASSING))


def database_directory(world: World, layers: list[CodexConfig]) -> Path:
    if isinstance(chosen := last_value(layers, "sqlite_home"), str):
        return expand(world, chosen, codex_home(world))
    return declaration.default_database_directory(world)


def with_admin_layers(world: World, users: list[CodexConfig]) -> list[CodexConfig]:
    """The user's layers between the machine's defaults and its overrides, weakest first."""
    return [read_layer(world, SYSTEM / CONFIG), *users, *admin_overrides(world)]


def admin_overrides(world: World) -> list[CodexConfig]:
    """The administrator's layers that outrank even flags."""
    return [
        (read_device_profile if each.suffix == ".plist" else read_layer)(world, each)
        for each in declaration.override_files(world)
    ]


def read_device_profile(world: World, path: Path) -> CodexConfig:
    if (data := world.read(path)) is None:
        return CodexConfig(path, {})
    import base64
    import plistlib
    from xml.parsers.expat import ExpatError

    try:
        text = base64.b64decode(table_at(plistlib.loads(data)).get("config_toml_base64", ""))
    except (ValueError, TypeError, ExpatError):
        raise BadInput(f"{path}: not a device profile that Codex can read; tell your administrator") from None
    return CodexConfig(path, parse_toml(decode(text, path), path))


def requirements(world: World) -> CodexConfig:
    return read_layer(world, SYSTEM / "requirements.toml")


def cloud_layers(world: World, homes: Iterable[Path]) -> list[CodexConfig]:
    """What a ChatGPT workspace last delivered to these homes. It may have changed, and a seat writes its own copy."""
    layers = []
    for path in dict.fromkeys(home / CLOUD_CACHE for home in homes):
        delivered = table_at(read_leniently(world, path, parse_json), "signed_payload", "bundle", "config_toml")
        fragments = delivered.get("enterprise_managed")
        for fragment in fragments if isinstance(fragments, list) else ():
            with contextlib.suppress(BadInput):
                layers.append(CodexConfig(path, parse_toml(str(table_at(fragment).get("contents")), path)))
    return layers


def override(key: str, value: object) -> tuple[str, str]:
    return "-c", f"{key}={_inline(value)}"


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_inline(key)}={_inline(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_inline, value)) + "]"
    # JSON's strings and booleans are TOML's, but for a bare DEL and the surrogates of undecodable file names.
    return re.sub("[\ud800-\udfff]", "?", json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f"))


def callers_settings(arguments: Arguments) -> dict[tuple[str, ...], object]:
    """Every key path that the caller's flags set. A table counts as itself and as each key in it."""
    found: dict[tuple[str, ...], object] = {}

    def note(path: tuple[str, ...], value: object) -> None:
        found[path] = value
        for key, each in value.items() if isinstance(value, dict) else ():
            note((*path, key), each)

    for text in arguments.values("-c", "--config"):
        key, _, value = text.partition("=")
        try:
            parsed = parse_toml(f"value = {value}", "-c")["value"]
        except BadInput:
            parsed = value.strip().strip("\"'")
        note(tuple(key.strip().split(".")), parsed)
    return found | {("features", name): True for name in arguments.values("--enable")}
