"""What a projection should hold, against what its target does hold and which of that we provably wrote."""

import os
import re
from pathlib import Path
from typing import Any

from policies.errors import BadInput, Failure
from policies.roles.composition import EXECUTABLE, Bundle, Content, Tree, digest_of
from policies.roles.layouts import LoadPoints
from policies.world import World
from supervisor.roles.bundle_store import read_tree
from supervisor.roles.layout_table import all_layouts
from supervisor.roles.link_guard import LinkGuard
from supervisor.roles.manifests import COMPILED, INSTRUCTIONS, SKILLS
from supervisor.roles.projection_changes import Changes
from supervisor.roles.projection_records import SIDECAR, read_record, read_sidecar, record_id
from supervisor.roles.projection_target import FoundFile, ProjectionTarget
from supervisor.roles.skill_trees import ENTRY, loadable


class Ownership:
    """Which files of a target we provably wrote."""

    def __init__(self, world: World, target: ProjectionTarget, points: LoadPoints) -> None:
        world = world.unrecorded()
        self.record = record = read_record(world, record_id(target.root))
        self.digests: dict[str, set[str]] = {}
        """For each path, contents that are ours."""
        seen = target.look(SIDECAR)
        self.sidecar = seen.content.data if seen and seen.content and not seen.linked else None
        # Without the very sidecar that we wrote, the record may be of an earlier checkout at this path.
        current = record is not None and self.sidecar is not None and record.sidecar == digest_of(self.sidecar)
        self._claimed = record.files if record and current else {}
        if record:
            self._learn(record.files, record.earlier)
        if self.sidecar is not None and not current:
            self._learn(*_vouched_for(world, read_sidecar(world, target.root), points))

    def wrote(self, path: str, content: Content | None) -> bool:
        return content is not None and digest_of(content.data) in self.digests.get(path, ())

    def edited(self, path: str, found: FoundFile) -> bool:
        """Whether this is a file that we wrote and someone has changed."""
        plain_file = found.content is not None and not found.linked
        return plain_file and path in self._claimed and not self.wrote(path, found.content)

    def owns(self, path: str, found: FoundFile) -> bool:
        return self.wrote(path, found.content) or self.edited(path, found)

    def made_executable(self, path: str) -> bool:
        return self.record is not None and self.record.files.get(path, "").endswith(EXECUTABLE)

    def _learn(self, *tables: dict[str, str]) -> None:
        for table in tables:
            for path, digest in table.items():
                self.digests.setdefault(path, set()).add(digest.removesuffix(EXECUTABLE))


def _vouched_for(world: World, sidecar: dict[str, Any], points: LoadPoints) -> list[dict[str, str]]:
    """The digests that our own state shows for the files which an unrecorded sidecar lists.

    Such a sidecar came with a moved checkout, from the Go launcher, or from a stranger. It only says where to look.
    """
    listed, bundle, identifier = sidecar.get("files"), sidecar.get("bundle"), sidecar.get("record")
    if not isinstance(listed, list):
        return []
    paths = {path for path in listed if isinstance(path, str)}
    tables = []
    if isinstance(identifier, str) and re.fullmatch("[0-9a-f]{32}", identifier):
        record = read_record(world, identifier)
        tables += [record.files] if record else []
    cache = re.escape(str(world.state / "bundles"))
    if isinstance(bundle, str) and re.fullmatch(f"{cache}/[0-9a-f]+", bundle) and os.path.isdir(bundle):
        layout = all_layouts(world).get(str(sidecar.get("layout")))
        tree = read_tree(Path(bundle), (INSTRUCTIONS, COMPILED))
        for each in (points, *((layout.repo, layout.home) if layout else ())):
            tables.append(_as_projected(tree, each))
    return [{path: table[path] for path in paths.intersection(table)} for table in tables]


def _as_projected(tree: dict[str, Content | None], points: LoadPoints) -> dict[str, str]:
    table = {}
    for path, content in tree.items():
        if content and path.startswith(f"{SKILLS}/") and path.count("/") >= 4:
            table[f"{points.skills}/{path.split('/', 3)[3]}"] = content.digest
    if document := tree.get(COMPILED) or tree.get(INSTRUCTIONS):
        table |= dict.fromkeys((points.compiled or points.instructions, points.instructions), document.digest)
    return table


class Comparison:
    """Works out a projection's changes, and fails if a file that is not ours is in the way.

    It writes nothing. Paths are real, and relative to the target.
    """

    def __init__(self, world: World, place: ProjectionTarget, target: Path, bundle: Bundle, points: LoadPoints) -> None:
        self._world, self._place, self._target = world, place, target
        self.ownership = Ownership(world, place, points)
        self.wanted: Tree = {}
        self.names: dict[str, Path] = {}
        """The name by which a harness reaches each wanted file."""
        self.matching: Tree = {}
        """Files that are not ours and already right."""
        self.earlier: dict[str, str] = {}
        """The present digest of each file that changes."""
        self.changes = Changes()

        self._instructions = self._want_instructions(bundle, points)
        if bundle.delivery != "compiled":
            skills = place.load_directory(points.skills)
            for skill in bundle.skills:
                for file, content in bundle.trees[skill].items():
                    self._want(f"{skills}{skill}/{file}", f"{points.skills}/{skill}/{file}", content)
        for path in sorted(self.ownership.digests.keys() - self.wanted.keys()):
            self._compare_stale(path)
        for path, content in self.wanted.items():
            self._compare(path, content)

    def _want(self, path: str, name: str, content: Content) -> None:
        self.wanted[path] = content
        self.names[path] = self._target / name

    def _want_instructions(self, bundle: Bundle, points: LoadPoints) -> str:
        """Take the first load point that is free or ours."""
        first = points.compiled if points.compiled and bundle.delivery == "compiled" else points.instructions
        for name in (first, *points.additions):
            parent, _, leaf = name.rpartition("/")
            path = self._place.load_directory(parent) + leaf
            content = Content(bundle.instructions.encode(errors="surrogateescape"))
            found = self._place.look(path)
            if found and found.linked:  # such as one layout's file linked to another's, which is ours
                real = os.path.relpath(os.path.realpath(self._place.root / path), self._place.root)
                if self.ownership.wrote(real, found.content):
                    path, found = real, FoundFile(found.content)
            if found is None or self.ownership.owns(path, found):
                carried = map(self._carried, points.displaces if first in (name, *points.displaces) else ())
                content = Content(content.data + b"".join(carried))
            elif not _says_the_same(path, found, content):
                self._world.kind(self._target / name)  # once it is gone, the projection belongs there
                continue
            self._want(path, name, content)
            return path
        raise _foreign(self._target / first)

    def _carried(self, name: str) -> bytes:
        """The project's own instructions, which ours stop from loading."""
        path = self._target / name
        if self._world.unrecorded().kind(path) != "file":
            return b""
        try:
            real = LinkGuard(self._world, self._place.root).real(self._place.root / name)
        except BadInput:  # the seat may not be allowed to read what it links to
            return f"\nRead {name} for the project's own instructions.\n".encode()
        relative = str(real.relative_to(self._place.root))
        found = self._place.look(relative)
        if found is None or self.ownership.owns(relative, found):
            return b""
        return f"\n# From the project's {name}\n\n".encode() + (self._world.read(path) or b"")

    def _compare_stale(self, path: str) -> None:
        found = self._place.look(path)
        if found and found.content and not found.linked and self.ownership.owns(path, found):  # we make no links
            self.changes.removed.append(path)
            self._note_change(path, found, found.content)

    def _compare(self, path: str, content: Content) -> None:
        found = self._place.look(path)
        if found is None:
            self.changes.new[path] = content
        elif found.content is None:
            self._make_way(path)
            self.changes.new[path] = content
        elif self._may_replace(path, found):
            update = Content(content.data, _mode(found.content, content, self.ownership.made_executable(path)))
            if update != found.content:
                if found.linked:
                    self.changes.linked[os.path.realpath(self._place.root / path)] = update
                else:
                    self.changes.replaced[path] = update
                self._note_change(path, found, found.content)
        elif _says_the_same(path, found, content):
            self.matching[path] = found.content
        else:
            raise _foreign(self._place.root / path)

    def _make_way(self, path: str) -> None:
        """Clear the way for a skill's file that became a directory, or the reverse."""
        in_the_way = [old for old in self.changes.removed if old.startswith(f"{path}/") or path.startswith(f"{old}/")]
        if not in_the_way:
            raise _foreign(self._place.root / path)
        self.changes.in_the_way += in_the_way

    def _may_replace(self, path: str, found: FoundFile) -> bool:
        if found.linked:
            # A linked skill with our content may be the very source that we copied, so only instructions are followed.
            real = Path(os.path.realpath(self._place.root / path))
            if path != self._instructions or real.is_relative_to(os.path.realpath(self._world.state)):
                return False
        return self.ownership.owns(path, found)

    def _note_change(self, path: str, found: FoundFile, content: Content) -> None:
        self.earlier[path] = content.digest
        if self.ownership.edited(path, found):
            self.changes.edits[path] = content


def _says_the_same(path: str, found: FoundFile, wanted: Content) -> bool:
    if found.content is None:
        return False
    parent, _, name = path.rpartition("/")
    data = found.content.data
    return data == wanted.data or (name == ENTRY and loadable(parent.rpartition("/")[2], data)[0] == wanted.data)


def _mode(seen: Content, wanted: Content, was_executable: bool) -> int:
    """The mode that the file has, with the execute bits following its source."""
    if wanted.executable:
        return seen.mode if seen.executable else seen.mode | (seen.mode & 0o444) >> 2
    return seen.mode & ~0o111 if was_executable else seen.mode


def _foreign(path: Path) -> Failure:
    return Failure(f"{path} is not a file that agent-compose wrote, so it stays; move it, or use a session home")
