"""A source that lists its instructions and skills one by one in a KDL file."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from policies.errors import BadInput
from policies.formats.documents import read_text
from policies.formats.kdl import read_kdl
from policies.roles.composition import Skill, Source
from policies.roles.request import InnerPath, declaration_from
from policies.world import World
from supervisor.roles.provider_root import entry_in


def declared_source(world: World, path: Path) -> Source | None:
    """Read a declaration. None if the file is absent."""
    document = read_kdl(world, path)
    if document is None:
        return None
    declared = declaration_from(document)
    root = path.parent
    _refuse_links(world, root, [*declared.instructions.values(), *declared.skills.values()])
    instructions = []
    for name, inner in declared.instructions.items():
        text = read_text(world, root / inner.path)
        if text is None:
            raise BadInput(f"{inner.place}: instruction {name!r}: no file at {root / inner.path}; correct the path")
        instructions.append((name, text))
    skills = []
    for name, inner in declared.skills.items():
        entry = entry_in(world, root / inner.path, "SKILL.md")
        if entry is None:
            raise BadInput(f"{inner.place}: skill {name!r}: no SKILL.md in {root / inner.path}; correct the path")
        skills.append(Skill(name, root / inner.path, entry, "listed in the source's declaration"))
    return Source(declared.id, root, tuple(skills), tuple(instructions))


def _refuse_links(world: World, root: Path, paths: Iterable[InnerPath]) -> None:
    # Check a directory at a time, so that a thousand skills cost a warm launch one `stat`.
    places: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for inner in paths:
        parts = inner.path.parts
        for depth, name in enumerate(parts):
            places[parts[:depth]].setdefault(name, inner.place)
    for parents, names in places.items():
        directory = root.joinpath(*parents)
        for name, target in zip(names, world.links(directory, tuple(names)), strict=True):
            if target is not None:
                raise BadInput(f"{names[name]}: {directory / name} is a link; a declaration must name the real path")
