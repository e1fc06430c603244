"""The `consolidated` section: the scan as it is stored, and how a stored one differs from it."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from policies.config.layers import CATEGORIES, Document
from policies.config.resolver import resolve
from policies.world import World, abbreviate
from supervisor.config.files import ConfigFiles
from supervisor.config.index.locations import default_locations
from supervisor.config.index.scanner import Capability, Scanner
from supervisor.config.index.servers import DefinedServer, defined_servers
from supervisor.roles.projection_records import written_beneath

LISTS = {"skills": "skills", "agents": "agents", "mcp": "mcpServers", "commands": "commands", "tools": "customTools"}
"""The stored key of each category."""


@dataclass(frozen=True)
class Scan:
    index: Document
    """Without `generatedAt`, and without servers' tools."""
    servers: list[DefinedServer]
    problems: list[str]


def consolidate(world: World, found: ConfigFiles) -> Scan:
    resolution = resolve(found.layers())
    sources, root = resolution.config.sources, found.of("workspace").directory
    scanner = Scanner(world.unrecorded(), written_beneath(world, root))
    entries: list[Capability] = []
    for scope in sorted(sources.scan, key=lambda each: each != "workspace"):
        for category in (each for each in CATEGORIES if each != "mcp"):
            configured = getattr(getattr(sources, scope), category)
            locations = default_locations(scope, category) if configured is None else configured
            entries += scanner.scan(category, scope, root if scope == "workspace" else world.home, locations)
    servers = defined_servers(scanner, found, resolution)
    entries += [Capability("mcp", each.name, each.scope, each.path, {"transport": each.transport}) for each in servers]
    index = _index(entries, [_stored_path(world, root, entry) for entry in entries])
    conventions = {
        name: [item.id for item in language.items if item.kind == "convention"]
        for name, language in resolution.config.languages.items()
    }
    index["conventionsByLanguage"] = {name: ids for name, ids in sorted(conventions.items()) if ids}
    return Scan(_without_home(world, index), servers, list(dict.fromkeys(scanner.problems)))


def _stored_path(world: World, root: Path, entry: Capability) -> str:
    path, prefix = str(entry.path), f"{root}/"
    return (
        path.removeprefix(prefix)
        if entry.scope == "workspace" and path.startswith(prefix)
        else abbreviate(world, entry.path)
    )


def _index(entries: list[Capability], paths: list[str]) -> Document:
    """Arrange the entries as they are stored. Of those with one name the first wins, and lists the others."""
    winners: dict[str, dict[str, Document]] = {key: {} for key in LISTS.values()}
    for entry, path in zip(entries, paths, strict=True):
        if entry.category in LISTS:
            record = {"name": entry.name, "scope": entry.scope, "path": path, **entry.details}
            winner = winners[LISTS[entry.category]].setdefault(entry.name, record)
            if winner is not record:
                winner.setdefault("shadows", []).append({"scope": entry.scope, "path": path})
    files = {(path, entry.scope, entry.category) for entry, path in zip(entries, paths, strict=True)}
    return {
        **{key: [record for _, record in sorted(records.items())] for key, records in winners.items()},
        "conventionsByLanguage": {},
        "sourceFiles": [{"path": path, "scope": scope, "kind": kind} for path, scope, kind in sorted(files)],
    }


def _without_home(world: World, index: Document) -> Document:
    """Write the home's path as `~` everywhere, even in descriptions, since the file is shared."""
    homes = {json.dumps(str(home))[1:-1] for home in (world.home, os.path.realpath(world.home))} - {"/"}
    text = json.dumps(index)
    for home in sorted(homes, key=len, reverse=True):
        if home in text:
            text = re.sub(rf"(?:(?<![\w.~-])|(?<=\\[nt])){re.escape(home)}(?![\w-])", "~", text)
    cleaned: Document = json.loads(text)
    return cleaned


def store(document: Document, index: Document, tools: Mapping[str, list[str]]) -> None:
    """Put `index` in a workspace document. A server that was not asked keeps the tools that it last listed."""
    before = document.get("consolidated") or {}
    known = {(each["name"], each.get("path")): each.get("tools") for each in before.get("mcpServers") or ()}
    servers = [
        {**each, "tools": tools.get(each["name"], known.get((each["name"], each["path"])) or [])}
        for each in index["mcpServers"]
    ]
    after = {"generatedAt": before.get("generatedAt"), **index, "mcpServers": servers}
    if after != before:
        document["consolidated"] = after | {"generatedAt": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}


def drift(stored: Document, index: Document) -> Iterator[str]:
    for key in LISTS.values():
        then, now = ({each["name"] for each in side.get(key, ())} for side in (stored, index))
        for change, names in (("added", now - then), ("removed", then - now)):
            if names:
                yield f"{key} {change} since the index was built: {', '.join(sorted(names))}"
