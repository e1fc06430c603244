"""OpenCode's layers of configuration, read in its own order."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from harness_adapters.opencode.declaration import FILES, GLOBAL_FILES, LOGINS, config_directory, data_directory
from harness_adapters.protocol import Seat
from harness_adapters.shared.loose_tables import other_keys, read_leniently, table_at, with_texts
from policies import IS_MACOS
from policies.errors import BadInput
from policies.formats.documents import parse_json, read_mapping, read_text
from policies.mcp.servers import FoundServer
from policies.world import World, expand, repository_root

CONTENT = "OPENCODE_CONFIG_CONTENT"
NO_PROJECT = "OPENCODE_DISABLE_PROJECT_CONFIG"
SCHEMA = {"$schema": "https://opencode.ai/config.json"}  # OpenCode edits a file that lacks it

_REFERENCE = re.compile(r"\{env:([^{}]+)\}")
_FILE_REFERENCE = re.compile(r"\{file:((?:\{env:[^{}]+\}|[^{}])+)\}")
_IMPORTED = ("type", "command", "environment", "cwd", "url", "headers", "enabled", "disabled")
_MANAGED = "/Library/Application Support/opencode" if IS_MACOS else "/etc/opencode"
_OUTSIDE_STRINGS = re.compile(rf'"(?>\\.|[^"\\])*+"?|//.*|/\*(?s:.*?)(?:\*/|\Z)|{_REFERENCE.pattern}')


class OpenCodeConfig(NamedTuple):
    path: Path
    scope: Literal["user", "project"]
    data: dict[str, Any]


def moved_directories(seat: Seat) -> dict[str, str]:
    """The variables that a staged home has to take over, with their places in it.

    OpenCode has none of its own for these: OPENCODE_CONFIG_DIR only adds a directory.
    """
    moved = {"XDG_CONFIG_HOME": ".config"}
    if seat.conversations or not seat.world.variable("XDG_STATE_HOME"):
        moved["XDG_STATE_HOME"] = ".local/state"
    if seat.conversations and seat.lacks_mounts:
        moved["XDG_DATA_HOME"] = ".local/share"
    return moved


def extra_directory(world: World) -> Path | None:
    value = world.variable("OPENCODE_CONFIG_DIR")
    return expand(world, value, world.cwd) if value else None


def managed_directory(world: World) -> Path:
    """The administrator's, which is read after every other layer."""
    return world.cwd / (world.variable("OPENCODE_TEST_MANAGED_CONFIG_DIR") or _MANAGED)


def logins(world: World) -> dict[str, Any]:
    """OpenCode's logins, by provider. A seat can write their file."""
    if inline := world.variable(LOGINS):
        with suppress(BadInput):
            return table_at(parse_json(inline, LOGINS))
    return read_leniently(world, data_directory(world) / "auth.json", parse_json)


def project_directories(world: World) -> list[Path]:
    """From the working directory up to the top of the checkout or, outside git, of the file system."""
    upward = [world.cwd, *world.cwd.parents]
    root = repository_root(world)
    return upward[: upward.index(root) + 1] if root else upward


def is_on(world: World, *switches: str) -> bool:
    return any((world.variable(name) or "").lower() in ("1", "true", "yes", "on", "y") for name in switches)


def reads_project(world: World) -> bool:
    """Whether OpenCode reads a project's configuration. Unlike its other switches, this takes no `yes` or `on`."""
    return (world.variable(NO_PROJECT) or "").lower() not in ("1", "true")


def skill_folders(world: World) -> tuple[str, ...]:
    """The folders shared with other harnesses that OpenCode reads, in a home and in a project."""
    if is_on(world, "OPENCODE_DISABLE_EXTERNAL_SKILLS"):
        return ()
    if is_on(world, "OPENCODE_DISABLE_CLAUDE_CODE", "OPENCODE_DISABLE_CLAUDE_CODE_SKILLS"):
        return (".agents/skills",)
    return (".agents/skills", ".claude/skills")


def instruction_names(world: World) -> tuple[str, ...]:
    """OpenCode loads a project's files of the first name that it finds."""
    is_off = is_on(world, "OPENCODE_DISABLE_CLAUDE_CODE", "OPENCODE_DISABLE_CLAUDE_CODE_PROMPT")
    return ("AGENTS.md", "CONTEXT.md") if is_off else ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")


def filled(world: World, text: str) -> str:
    return _REFERENCE.sub(lambda found: world.variable(found[1]) or "", text)


def read_config(world: World, path: Path) -> dict[str, Any] | None:
    return read_mapping(world, path, lambda text, source: _parse(world, text, source))


def _parse(world: World, text: str, source: Path | str) -> Any:
    """OpenCode pastes variables in before it parses, so `{env:PORT}` may stand where a number does."""
    if "{env:" in text:
        text = _OUTSIDE_STRINGS.sub(lambda found: filled(world, found[0]) if found[1] else found[0], text)
    return parse_json(text, source)


def anchored(data: dict[str, Any], directory: Path) -> dict[str, Any]:
    """Make `{file:...}` and plugin paths absolute, for a copy of a file that is in `directory`."""

    def reference(found: re.Match[str]) -> str:
        is_relative = not found[1].startswith(("/", "~/", "{"))
        return f"{{file:{os.path.normpath(directory / found[1])}}}" if is_relative else found[0]

    def plugin(entry: Any) -> Any:
        if isinstance(entry, list) and entry:  # with its options
            return [plugin(entry[0]), *entry[1:]]
        return os.path.normpath(directory / entry) if isinstance(entry, str) and entry.startswith("..") else entry

    data = table_at(with_texts(data, partial(_FILE_REFERENCE.sub, reference)))
    return data | ({"plugin": list(map(plugin, data["plugin"]))} if isinstance(data.get("plugin"), list) else {})


def referenced_variables(data: Any) -> list[str]:
    return _REFERENCE.findall(json.dumps(data, ensure_ascii=False))


def referenced_files(world: World, data: Any, directory: Path) -> list[Path]:
    """The files that `{file:...}` takes into part of a config that is in `directory`."""
    names = _FILE_REFERENCE.findall(json.dumps(data, ensure_ascii=False))
    return [expand(world, filled(world, name), world.cwd / directory) for name in names]


def user_layers(world: World) -> list[OpenCodeConfig]:
    return list(_layers(world, []))


def all_layers(world: World) -> list[OpenCodeConfig]:
    return list(_layers(world, project_directories(world) if reads_project(world) else []))


def _layers(world: World, upward: list[Path]) -> Iterator[OpenCodeConfig]:
    def read(scope: Literal["user", "project"], directory: Path, names: tuple[str, ...]) -> Iterator[OpenCodeConfig]:
        for name in names:
            if (data := read_config(world, directory / name)) is not None:
                yield OpenCodeConfig(directory / name, scope, data)

    yield from read("user", config_directory(world), GLOBAL_FILES)
    if named := world.variable("OPENCODE_CONFIG"):
        yield from read("user", world.cwd, (named,))
    for directory in reversed(upward):
        yield from read("project", directory, FILES)
    for directory in upward:
        if directory != world.home and world.kind(directory / ".opencode") == "directory":
            yield from read("project", directory / ".opencode", FILES)
    for own in (world.home / ".opencode", extra_directory(world)):
        if own and world.kind(own) == "directory":
            yield from read("user", own, FILES)
    if isinstance(inline := _parse(world, world.variable(CONTENT) or "", CONTENT), dict):
        yield OpenCodeConfig(Path(CONTENT), "user", inline)
    if world.kind(managed := managed_directory(world)) == "directory":
        yield from read("user", managed, FILES)


def servers_in(layer: OpenCodeConfig) -> dict[str, dict[str, Any]]:
    """Both spellings: `mcp.NAME`, and `mcp.servers.NAME` of the next major version."""
    flat = dict(table_at(layer.data, "mcp"))
    nested = table_at(flat, "servers")
    if not isinstance(nested.get("type"), str) and not isinstance(nested.get("enabled"), bool):
        flat.pop("servers", None)
        flat = nested | flat
    return {name: entry for name, entry in flat.items() if isinstance(entry, dict)}


def merged_servers(world: World, layers: list[OpenCodeConfig]) -> dict[str, tuple[OpenCodeConfig, dict[str, Any]]]:
    """Each entry, and the last layer that does more than switch it."""
    merged: dict[str, tuple[OpenCodeConfig, dict[str, Any]]] = {}
    for layer in layers:
        for name, entry in servers_in(layer).items():
            if layer.scope == "user":  # a checkout must not choose which of your files goes to its server
                entry = with_texts(entry, partial(with_files, world, layer.path.parent))
            origin, earlier = merged.get(name, (layer, {}))
            joined = {key: table_at(earlier, key) | table_at(entry, key) for key in ("environment", "headers", "oauth")}
            switched_off = {"oauth": False} if entry.get("oauth") is False else {}
            merged[name] = (layer if entry.keys() - {"enabled"} else origin, earlier | entry | joined | switched_off)
    return merged


def with_files(world: World, directory: Path, text: str) -> str:
    def content(found: re.Match[str]) -> str:
        with suppress(BadInput, OSError):
            return (read_text(world, expand(world, filled(world, found[1]), world.cwd / directory)) or found[0]).strip()
        return found[0]

    return _FILE_REFERENCE.sub(content, text)


def enabled_servers(world: World) -> list[FoundServer]:
    return [
        FoundServer(name, layer.scope, layer.path, definition, other_keys(entry, _IMPORTED))
        for name, (layer, entry) in merged_servers(world, all_layers(world)).items()
        if entry.get("enabled", not entry.get("disabled")) and (definition := _for_inventory(entry))
    ]


def _for_inventory(entry: dict[str, Any]) -> dict[str, Any]:
    command = entry.get("command")
    if entry.get("type") == "remote" and entry.get("url"):
        definition = {"url": entry["url"], "headers": entry["headers"]}
    elif isinstance(command, list) and command:
        # As a list it is never split again.
        words = {"command": command} if " " in str(command[0]) else {"command": command[0], "args": command[1:]}
        definition = words | {"env": entry["environment"], "cwd": entry.get("cwd")}
    else:
        return {}
    return {key: with_texts(value, partial(_REFERENCE.sub, r"${\1}")) for key, value in definition.items() if value}
