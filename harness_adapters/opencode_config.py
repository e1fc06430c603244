"""OpenCode's layers of configuration, read in its own order."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from harness_adapters.loose_tables import table_at, with_texts
from policies.documents import parse_json, read_mapping
from policies.servers import FoundServer
from policies.world import World, directory_from, expand, repository_root

CONTENT = "OPENCODE_CONFIG_CONTENT"
NO_PROJECT = "OPENCODE_DISABLE_PROJECT_CONFIG"
FILES = ("opencode.json", "opencode.jsonc")
GLOBAL_FILES = ("config.json", *FILES)

_REFERENCE = re.compile(r"\{env:([^{}]+)\}")
_OUTSIDE_STRINGS = re.compile(rf'"(?:\\.|[^"\\])*+"?|//.*|/\*(?s:.*?)(?:\*/|\Z)|{_REFERENCE.pattern}')


class Layer(NamedTuple):
    path: Path
    scope: Literal["user", "project"]
    data: dict[str, Any]


def config_directory(world: World) -> Path:
    return directory_from(world, "XDG_CONFIG_HOME", ".config") / "opencode"


def extra_directory(world: World) -> Path | None:
    value = world.variable("OPENCODE_CONFIG_DIR")
    return expand(world, value, world.cwd) if value else None


def project_directories(world: World) -> list[Path]:
    """From the working directory up to the top of the checkout or, outside git, of the file system."""
    upward = [world.cwd, *world.cwd.parents]
    root = repository_root(world)
    return upward[: upward.index(root) + 1] if root else upward


def is_on(world: World, *switches: str) -> bool:
    return any((world.variable(name) or "").lower() in ("1", "true", "yes", "on", "y") for name in switches)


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
    return ("AGENTS.md",) if is_off else ("AGENTS.md", "CLAUDE.md")


def filled(world: World, text: str) -> str:
    return _REFERENCE.sub(lambda found: world.variable(found[1]) or "", text)


def read_config(world: World, path: Path) -> dict[str, Any] | None:
    return read_mapping(world, path, lambda text, source: _parse(world, text, source))


def _parse(world: World, text: str, source: Path | str) -> Any:
    """OpenCode pastes variables in before it parses, so `{env:PORT}` may stand where a number does."""
    if "{env:" in text:
        text = _OUTSIDE_STRINGS.sub(lambda found: filled(world, found[0]) if found[1] else found[0], text)
    return parse_json(text, source)


def user_layers(world: World) -> list[Layer]:
    return list(_layers(world, []))


def all_layers(world: World) -> list[Layer]:
    return list(_layers(world, [] if is_on(world, NO_PROJECT) else project_directories(world)))


def _layers(world: World, upward: list[Path]) -> Iterator[Layer]:
    def read(scope: Literal["user", "project"], directory: Path, names: tuple[str, ...]) -> Iterator[Layer]:
        for name in names:
            if (data := read_config(world, directory / name)) is not None:
                yield Layer(directory / name, scope, data)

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
        yield Layer(Path(CONTENT), "user", inline)


def servers_in(layer: Layer) -> dict[str, dict[str, Any]]:
    """Both spellings: `mcp.NAME`, and `mcp.servers.NAME` of the next major version."""
    flat = dict(table_at(layer.data, "mcp"))
    nested = table_at(flat, "servers")
    if not isinstance(nested.get("type"), str) and not isinstance(nested.get("enabled"), bool):
        flat.pop("servers", None)
        flat = nested | flat
    return {name: entry for name, entry in flat.items() if isinstance(entry, dict)}


def enabled_servers(world: World) -> list[FoundServer]:
    merged: dict[str, tuple[Layer, dict[str, Any]]] = {}
    for layer in all_layers(world):
        for name, entry in servers_in(layer).items():
            origin, earlier = merged.get(name, (layer, {}))
            joined = {key: table_at(earlier, key) | table_at(entry, key) for key in ("environment", "headers")}
            merged[name] = (layer if entry.keys() - {"enabled"} else origin, earlier | entry | joined)
    return [
        FoundServer(name, layer.scope, layer.path, definition)
        for name, (layer, entry) in merged.items()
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
