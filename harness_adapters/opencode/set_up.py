"""What of the user's set-up OpenCode loads and runs, and so what a private home has to hold."""

import copy
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from harness_adapters.opencode import config
from harness_adapters.opencode.declaration import config_directories
from harness_adapters.protocol import Footprint, IsSecret
from harness_adapters.shared.loose_tables import Table, mentions, read_leniently, table_at, texts_in
from harness_adapters.shared.users_files import is_users, matching
from policies.formats.documents import parse_json
from policies.world import World, expand

_TEXT_FOLDERS = ("agent", "agents", "command", "commands", "mode", "modes", "skill", "skills", "themes")
_CODE_FOLDERS = ("plugin", "plugins", "tool", "tools")
_TUI_FILES = ("tui.json", "tui.jsonc")


def loaded(world: World, layers: list[config.OpenCodeConfig]) -> Footprint:
    """The `reads`, `runs` and `copies` of these layers of the user's."""
    layers = [layer for layer in layers if is_users(world, layer.path)]
    directories = [*config_directories(world), *filter(None, [config.extra_directory(world)])]
    reads = [*directories, *(layer.path for layer in layers), *_shared_with_others(world)]
    reads += [path for each in directories for path in _in_directory(world, each)]
    reads += [path for layer in layers for path in _named_by(world, layer)]
    reads += [
        path for layer in _interface_layers(world, directories) for path in (layer.path, *_named_by(world, layer))
    ]
    reads += [world.cwd / named for named in [world.variable("OPENCODE_MODELS_PATH")] if named]
    copies: dict[Path, bytes | Callable[[IsSecret], bytes | None]] = {
        layer.path: partial(_copy_of, layer, _may_name_servers(world, layer))
        for layer in layers
        # The administrator's file stays as it is, and a variable is no file.
        if layer.path.is_absolute() and layer.path.parent != config.managed_directory(world)
    }
    for layer in layers:
        for path in config.referenced_files(world, layer.data.get("mcp"), layer.path.parent):
            if path not in reads and any(map(path.is_relative_to, directories)):
                copies[path] = b""
    return Footprint(
        reads=tuple(path for path in dict.fromkeys(reads) if is_users(world, path)),
        runs=tuple(command for layer in layers for command in _commands(world, layer)),
        copies=copies,
    )


def _shared_with_others(world: World) -> list[Path]:
    rules = [".claude/CLAUDE.md"] if "CLAUDE.md" in config.instruction_names(world) else []
    return [world.home / name for name in (*rules, *config.skill_folders(world))]


def _in_directory(world: World, directory: Path) -> Iterator[Path]:
    """The folders whose entries people link from elsewhere."""
    for name in world.entries(directory):
        if name in (*_TEXT_FOLDERS, *_CODE_FOLDERS):
            yield directory / name
        for entry, kind in world.entries(directory / name).items() if name in _CODE_FOLDERS else ():
            if kind == "link":
                yield from _package_around(world, directory / name / entry)


def _interface_layers(world: World, directories: list[Path]) -> Iterator[config.OpenCodeConfig]:
    paths = [each / name for each in directories for name in _TUI_FILES if name in world.entries(each)]
    paths += [world.cwd / named for named in [world.variable("OPENCODE_TUI_CONFIG")] if named]
    return (
        config.OpenCodeConfig(path, "user", read_leniently(world, path, parse_json))
        for path in paths
        if is_users(world, path)
    )


def _named_by(world: World, layer: config.OpenCodeConfig) -> Iterator[Path]:
    data, directory = layer.data, layer.path.parent
    yield from config.referenced_files(world, _without(data, "mcp"), directory)
    skills = data.get("skills")
    references = [*table_at(data, "references").values(), *table_at(data, "reference").values()]
    places = [*texts_in(data.get("instructions")), *texts_in(table_at(skills).get("paths", skills))]
    places += texts_in([table_at(each).get("path", each) for each in references])
    places = [
        each
        for each in places
        if all(is_users(world, file) for file in config.referenced_files(world, each, directory))
    ]
    for place in (config.filled(world, config.with_files(world, directory, each)) for each in places):
        if place.startswith(("/", "~/")):  # any other is the project's
            yield from matching(world, expand(world, place, directory))
    plugins = data.get("plugin") if isinstance(data.get("plugin"), list) else []
    names = texts_in([each[0] if isinstance(each, list) and each else each for each in plugins or ()])
    names += texts_in([table_at(provider).get("npm") for provider in table_at(data, "provider").values()])
    for name in (config.filled(world, each) for each in names):
        if name.startswith(("/", ".", "file://")):
            path = expand(world, unquote(name.removeprefix("file://")) if "://" in name else name, directory)
            yield from (path, *_package_around(world, path))


def _package_around(world: World, script: Path) -> list[Path]:
    """What a plugin may import: the package that it is in, less dotfiles such as `.git` and `.env`."""
    real = world.resolve(script)
    for up in real.parents if world.kind(real) == "file" and is_users(world, script) else ():
        if world.home.is_relative_to(up):
            break
        if world.kind(up / "package.json") == "file":
            with suppress(OSError):
                return [up / name for name, kind in world.entries(up, (".",)).items() if kind != "link"]
    return []


def _commands(world: World, layer: config.OpenCodeConfig) -> Iterator[str]:
    tools = [*table_at(layer.data, "formatter").values(), *table_at(layer.data, "lsp").values()]
    lines = [" ".join(texts_in(table_at(tool).get("command"))) for tool in tools]
    for command in table_at(layer.data, "command").values():
        lines += re.findall(r"!`([^`]+)`", str(table_at(command).get("template")))
    return (config.filled(world, line) for line in (*lines, *texts_in([layer.data.get("shell")])) if line)


def _may_name_servers(world: World, layer: config.OpenCodeConfig) -> bool:
    """Also in a comment."""
    return "mcp" in layer.data or (layer.path.is_absolute() and mentions(world, [layer.path], ['"mcp"']))


def _copy_of(layer: config.OpenCodeConfig, names_servers: bool, is_secret: IsSecret) -> bytes | None:
    kept = less_others_secrets(layer.data, is_secret)
    if kept == layer.data and not names_servers:
        return None
    return json.dumps(config.SCHEMA | kept, ensure_ascii=False, indent=2).encode()


def less_others_secrets(settings: Table, is_secret: IsSecret) -> Table:
    """The settings less their MCP servers, and less the secrets of formatters and language servers."""
    kept = copy.deepcopy(_without(settings, "mcp"))
    for variables in tools_variables(kept):
        for key, value in list(variables.items()):
            if "{env:" not in str(value) and is_secret(key, str(value)):
                del variables[key]
    return kept


def tools_variables(settings: Table) -> list[Table]:
    keys = {"formatter": "environment", "lsp": "env"}
    return [table_at(tool, key) for kind, key in keys.items() for tool in table_at(settings, kind).values()]


def _without(data: dict[str, object], key: str) -> dict[str, object]:
    return {name: value for name, value in data.items() if name != key}
