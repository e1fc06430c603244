"""Which files of a target we provably wrote."""

import os
import re
from pathlib import Path
from typing import Any

from policies.roles.composition import EXECUTABLE, Content, digest_of
from policies.roles.layouts import LoadPoints
from policies.world import World
from supervisor.roles.bundle_store import read_tree
from supervisor.roles.layout_table import all_layouts
from supervisor.roles.manifests import COMPILED, INSTRUCTIONS, SKILLS
from supervisor.roles.projection_records import SIDECAR, read_record, read_sidecar, record_id
from supervisor.roles.projection_target import FoundFile, ProjectionTarget


class Ownership:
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
