"""Reading pi's settings, models and servers."""

import re
from pathlib import Path
from typing import Literal

from harness_adapters.pi.declaration import config_directory
from harness_adapters.shared.loose_tables import Table, other_keys, read_leniently, table_at, with_texts
from policies.formats.documents import parse_json
from policies.mcp.servers import FoundServer
from policies.world import World, expand

SETTINGS = "settings.json"
RESOURCES = ("packages", "extensions", "skills", "prompts", "themes")
_KEPT = ("command", "args", "env", "cwd", "url", "headers", "description")


def users_file(world: World, name: str) -> Table:
    return read_leniently(world, config_directory(world) / name, parse_json)


def entries_of(settings: Table, key: str) -> list[object]:
    return found if isinstance(found := settings.get(key), list) else []


def source_of(entry: object) -> str:
    """A package may be a table that also filters what it brings."""
    return str(table_at(entry).get("source", "") if isinstance(entry, dict) else entry)


def outside_path(world: World, entry: object) -> Path | None:
    """Where a resource is, if the user's settings name it by a path that leaves their directory."""
    source = source_of(entry)
    return expand(world, source, config_directory(world)) if source.startswith(("..", "/", "~")) else None


def is_trusted(world: World) -> bool:
    """Whether pi loads the project's skills without asking."""
    decisions = users_file(world, "trust.json")
    nearest = (decisions.get(str(up)) for up in (world.cwd, *world.cwd.parents))
    by_default = users_file(world, SETTINGS).get("defaultProjectTrust") == "always"
    return next((each for each in nearest if isinstance(each, bool)), by_default)


def own_servers(world: World) -> list[FoundServer]:
    files: dict[Literal["user", "project"], Path] = {
        "user": config_directory(world) / "mcp.json",
        "project": world.cwd / ".pi/mcp.json",
    }
    found: dict[str, FoundServer] = {}
    for scope, path in files.items():
        for name, entry in table_at(read_leniently(world, path, parse_json), "mcpServers").items():
            if table_at(entry).get("enabled") is False:
                found.pop(name, None)
            elif table_at(entry).keys() & {"command", "url"}:
                left = other_keys(entry, (*_KEPT, "type", "enabled"))
                found[name] = FoundServer(name, scope, path, _definition(entry), left)
    return list(found.values())


def _definition(entry: Table) -> Table:
    def in_our_form(text: str) -> str:
        return re.sub(r"\$(?:([$!])|([A-Za-z_]\w*))", lambda found: found[1] or f"${{{found[2]}}}", text)

    expanded = ("env", "headers")
    return {
        key: with_texts(entry[key], in_our_form) if key in expanded else entry[key] for key in _KEPT if key in entry
    }
