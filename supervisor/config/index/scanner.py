"""Reading skills, agents, commands, tools and convention files into entries."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from policies.config.layers import Document, IndexScope
from policies.errors import BadInput, cause_of
from policies.formats.documents import parse_json, parse_toml, parse_yaml, read_mapping, read_text
from policies.formats.frontmatter import split_frontmatter
from policies.world import World
from supervisor.config.index.locations import files_in, matches

MAX_FILE_BYTES = 1 << 20
_PARSERS = {".toml": parse_toml, ".yaml": parse_yaml, ".yml": parse_yaml, ".json": parse_json}
_SUFFIXES = {
    "agents": (".md", ".toml"),
    "commands": (".md", ".toml", ".yaml", ".yml"),
    "tools": (".json", ".js", ".ts"),
}
# A tool may carry its own list, as `Bash(git add:*, git commit:*)` does.
_TOOL = re.compile(r"(?:[^,\s(]|\([^()]*\))+")


@dataclass(frozen=True)
class Capability:
    category: str
    name: str
    scope: IndexScope
    path: Path
    details: Document = field(default_factory=dict)


@dataclass
class Scanner:
    """A file that cannot be read goes into `problems`, and the scan goes on."""

    world: World
    projected: set[str] = field(default_factory=set)
    """What an earlier launch placed in the project. That is one role's, and is left out."""
    skill_depth: int = 3
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def tolerating(self) -> Iterator[None]:
        try:
            yield
        except (BadInput, OSError) as error:
            self.problems.append(cause_of(error))

    def scan(self, category: str, scope: IndexScope, base: Path, locations: Iterable[str]) -> list[Capability]:
        found: list[Capability] = []
        for location in locations:
            with self.tolerating():
                for path in matches(self.world, base, location):
                    found += self._skills(scope, path) if category == "skills" else self._files(category, scope, path)
        return list({each.path: each for each in found if str(each.path) not in self.projected}.values())

    def _files(self, category: str, scope: IndexScope, top: Path) -> Iterator[Capability]:
        for path in files_in(self.world, top):
            if category == "conventions":
                yield Capability(category, str(path), scope, path)
            elif path.suffix.lower() in _SUFFIXES[category] and path.stem.lower() != "readme":
                with self.tolerating():
                    if (fields := self._fields(path)) is not None:
                        yield _entry(category, scope, path, top, fields)

    def _skills(self, scope: IndexScope, path: Path, level: int = 0) -> Iterator[Capability]:
        """`path` is a skill's file, a skill, or a directory of skills."""
        with self.tolerating():
            is_file = path.suffix in (".md", ".toml") and self.world.kind(path) == "file"
            file = path if is_file else path / "SKILL.md"
            is_prose = is_file and level and path.suffix == ".md" and path.name.lower() != "skill.md"
            if is_prose or str(file) in self.projected:
                return
            # Trying the usual file first costs a warm launch one `stat` for each skill, and no listing.
            if (fields := self._fields(file)) is not None:
                name = _text(fields.get("name")) or (file.parent.name if file.stem.lower() == "skill" else file.stem)
                yield Capability("skills", name, scope, file, {"description": _text(fields.get("description"))})
            elif level < self.skill_depth:
                for name in self.world.entries(path, (".",)):
                    yield from self._skills(scope, path / name, level + 1)

    def _fields(self, path: Path) -> Document | None:
        if parse := _PARSERS.get(path.suffix.lower()):
            return read_mapping(self.world, path, parse, MAX_FILE_BYTES)
        text = read_text(self.world, path, MAX_FILE_BYTES)
        return None if text is None else split_frontmatter(text, path)[0]


def _entry(category: str, scope: IndexScope, path: Path, top: Path, fields: Document) -> Capability:
    if category == "commands":
        # A command is called by its file's name, whatever the file says.
        return Capability(category, ":".join(path.with_suffix("").parts[len(top.parts) :]) or path.stem, scope, path)
    name = _text(fields.get("name")) or path.stem
    if category == "agents":
        return Capability(category, name, scope, path, {"tools": _tools(fields.get("tools"))})
    schemas = [fields.get(key) for key in ("inputSchema", "input_schema", "parameters", "schema")]
    return Capability(category, name, scope, path, {"schema": next((s for s in schemas if isinstance(s, dict)), {})})


def _text(value: Any) -> str:
    return " ".join(str(value).split()) if isinstance(value, str | int | float) else ""


def _tools(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [str(name) for name, allowed in value.items() if allowed]
    return [_text(name) for name in value] if isinstance(value, list) else _TOOL.findall(_text(value))
