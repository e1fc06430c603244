"""The host's instruction sources: which there are, which reach a harness, and the text that they make."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness_adapters.shared.users_files import imports_of
from policies.formats.documents import read_text
from policies.formats.frontmatter import split_frontmatter
from policies.formats.markdown import overridden, with_absolute_links, without_navigation
from policies.roles.host_config import HostConfig, host_path
from policies.world import World
from supervisor.host.load_points import BANNER_START, anchored
from supervisor.roles.link_guard import LinkGuard
from supervisor.roles.repository_plan import projects_root

SOURCE_NAME = "AGENTS.COMPOSE.md"
ROSTER_DIRECTORY = "sources/personality"
IMPORT_NOTE = "A line that is only `@` and a path stands for that file. Read it first, unless its text is here already."


class Document(NamedTuple):
    path: Path
    body: str
    scopes: frozenset[str] | None = None
    harnesses: frozenset[str] | None = None
    imported: bool = False

    @classmethod
    def of(cls, path: Path, text: str, imported: bool = False) -> "Document":
        fields, body = split_frontmatter(text, path)
        fields = {str(key).lower(): value for key, value in fields.items()}
        return cls(path, body, _names(fields.get("scopes")), _names(fields.get("harnesses")), imported)


def _names(value: object) -> frozenset[str] | None:
    if value is None:
        return None
    names = value if isinstance(value, list) else str(value).split(",")
    return frozenset(str(name).strip().lower() for name in names)


def override_path(directory: Path, harness: str) -> Path:
    return directory / f"AGENTS.{harness}.md"


def fenced(kind: str, origin: object, text: str) -> str:
    """Text under a comment that tells a reader where to edit it."""
    return f"<!-- {kind}: {str(origin).replace('-->', '--&gt;')} -->\n{text}"


@dataclass
class Cascade:
    world: World
    host: HostConfig
    documents: list[Document] = field(default_factory=list)
    """In order, without the roster's text."""
    roster_at: int | None = None
    """Where the roster's text goes among them. None if no root covers it."""
    missing: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, world: World, host: HostConfig) -> "Cascade":
        cascade = cls(world, host)
        seen = set()
        for path, named in cascade._candidates():
            if path in seen:
                continue
            seen.add(path)
            if path == world.state / ROSTER_DIRECTORY / SOURCE_NAME:
                cascade.roster_at = len(cascade.documents)
            else:
                cascade._add(path, named)
        return cascade

    @property
    def has_sources(self) -> bool:
        return bool(self.documents or self.missing)

    def reaching(self, harness: str, roster_text: str = "") -> list[Document]:
        documents = list(self.documents)
        if roster_text and self.roster_at is not None:
            documents.insert(self.roster_at, Document(self.world.state / ROSTER_DIRECTORY / SOURCE_NAME, roster_text))
        scopes = None if self.host.scopes is None else _names(list(self.host.scopes))
        return [
            each
            for each in documents
            if (scopes is None or scopes & (each.scopes or frozenset()))
            and (each.harnesses is None or harness in each.harnesses)
        ]

    def render(self, documents: list[Document], harness: str, *, imports: bool) -> tuple[list[str], list[Path]]:
        """One block for each document, and the overrides that were used."""
        siblings: dict[Path, list[Document]] = defaultdict(list)
        for each in documents:
            siblings[each.path.parent].append(each)
        patched: dict[Path, str] = {}
        overrides = []
        for directory, group in siblings.items():
            path = override_path(directory, harness)
            if directory == self.world.state / ROSTER_DIRECTORY or any(each.path == path for each in group):
                continue
            if text := self._read(path):
                bodies = overridden([each.body for each in group], split_frontmatter(text, path)[1], path)
                patched.update(zip((each.path for each in group), bodies, strict=True))
                overrides.append(path)
        # An import cannot carry an override, and ends at the first space.
        pointers = {
            each.path
            for each in documents
            if imports and each.imported and each.path not in patched and len(str(each.path).split()) == 1
        }
        blocks = [IMPORT_NOTE] if pointers else []
        for each in documents:
            body = patched.get(each.path, each.body)
            body = f"@{each.path}" if each.path in pointers else self._fitted(body, each.path)
            blocks.append(fenced("source", each.path, body))
        return blocks, overrides

    def appendix(self, is_for: Callable[[str], bool]) -> tuple[list[str], list[str]]:
        """The blocks that are for everyone or for a role that `is_for` accepts, and what is missing of them."""
        blocks, missing = [], []
        for number, entry in enumerate(self.host.appendix, 1):
            if entry.roles and not any(map(is_for, entry.roles)):
                continue
            if entry.path is None:
                blocks.append(fenced("appendix", f"agent-compose.yaml entry {number}", (entry.text or "").strip("\n")))
            elif (text := self._read(path := host_path(self.world, entry.path))) is None:
                missing.append(f"appendix {path} is missing; create it or remove it from the host config")
            else:
                blocks.append(fenced("appendix", path, self._fitted(split_frontmatter(text, path)[1], path)))
        return blocks, missing

    def _fitted(self, body: str, path: Path) -> str:
        return anchored(self.world, with_absolute_links(without_navigation(body), path.parent), path.parent)

    def _read(self, path: Path) -> str | None:
        """Read a source. In a checkout no link may lead out, or its authors could show a model any private file."""
        text = read_text(self.world, path)
        if text is not None and (checkout := self._checkout_of(path)):
            LinkGuard(self.world, checkout).real(path)
        return text

    def _checkout_of(self, path: Path) -> Path | None:
        projects = projects_root(self.world)
        parts = path.relative_to(projects).parts if path.is_relative_to(projects) else ()
        return projects.joinpath(*parts[:2]) if len(parts) > 2 else None

    def imported_files(self, harness: str) -> Iterator[Path]:
        """What the sources import with `@`, for a sandbox to show. A checkout's source opens nothing outside it."""
        appendices = [host_path(self.world, entry.path) for entry in self.host.appendix if entry.path]
        for source in (*(each.path for each in self.reaching(harness)), *appendices):
            checkout = self._checkout_of(source)
            for path in imports_of(self.world, [source]):
                if not checkout or self.world.resolve(path).is_relative_to(self.world.resolve(checkout)):
                    yield path

    def _add(self, path: Path, named: bool) -> None:
        text = self._read(path)
        if text is None:
            if not (named and self.host.sources is None):
                self.missing.append(f"source {path} is missing; create it or remove it from the host config")
        elif text.startswith(BANNER_START):
            self.missing.append(f"source {path} is our own output; list what it was made from instead")
        else:
            self.documents.append(Document.of(path, text, imported=named and self.host.source_delivery == "import"))

    def _candidates(self) -> Iterator[tuple[Path, bool]]:
        """Each source's path, and whether it is named rather than found."""
        world, host = self.world, self.host
        if host.sources is None:
            yield from ((projects_root(world) / each / "AGENTS.md", True) for each in host.operating_context)
        yield from ((host_path(world, each), True) for each in host.sources or ())
        roster = world.state / ROSTER_DIRECTORY
        for text in ("sources",) if host.roots is None else host.roots:
            root = host_path(world, text)
            found = self._beneath(root, roster)
            if roster.is_relative_to(root):
                found.append(roster / SOURCE_NAME)
            elif not found and world.kind(root) != "directory":
                self.missing.append(f"root {root} is not a directory; create it or remove it from the host config")
            yield from ((path, False) for path in sorted(found, key=str))

    def _beneath(self, root: Path, skipped: Path) -> list[Path]:
        """Linked directories are followed, each once, as dotfile managers leave them."""
        found = []
        pending, seen = [root], set()
        while pending:
            directory = pending.pop()
            for name, kind in self.world.entries(directory, (".",)).items() if directory != skipped else ():
                path = directory / name
                if name == SOURCE_NAME:
                    found.append(path)
                elif kind == "directory" and name != "node_modules":
                    pending.append(path)
                elif kind == "link" and self.world.kind(path) == "directory":
                    real, top = self.world.resolve(path), self.world.resolve(root)
                    if real not in seen and not real.is_relative_to(top) and not top.is_relative_to(real):
                        seen.add(real)
                        pending.append(path)
        return found
