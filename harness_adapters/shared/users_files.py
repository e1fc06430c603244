"""Finding the files that the user's settings name, for `Footprint.reads`."""

from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from policies.errors import BadInput
from policies.formats.markdown import imports_in
from policies.world import World, expand, repository_root

_MAX_IMPORT_DEPTH = 5


def is_users(world: World, path: Path) -> bool:
    """Whether a path is outside the checkout. A seat can write what is inside, so that must open nothing."""
    top = repository_root(world) or world.cwd
    return world.home.is_relative_to(top) or not (path.is_relative_to(top) or world.resolve(path).is_relative_to(top))


def matching(world: World, pattern: Path) -> list[Path]:
    """The paths that match a glob in the last name."""
    if not any(mark in pattern.name for mark in "*?["):
        return [pattern]
    with suppress(OSError):
        return [pattern.with_name(name) for name in world.entries(pattern.parent) if fnmatchcase(name, pattern.name)]
    return []


def imports_of(world: World, sources: list[Path]) -> list[Path]:
    """The files that these import with `@`, and so on. A file that a seat can write imports nothing."""
    found: dict[Path, None] = {}
    for _ in range(_MAX_IMPORT_DEPTH):
        named = [path for source in sources if is_users(world, source) for path in _imported_by(world, source)]
        sources = [path for path in dict.fromkeys(named) if path not in found and world.kind(path) == "file"]
        found |= dict.fromkeys(sources)
    return list(found)


def _imported_by(world: World, source: Path) -> list[Path]:
    try:
        text = (world.read(source) or b"").decode(errors="replace").removeprefix("\ufeff")
    except (BadInput, OSError):
        return []
    words = [word for word in imports_in(text) if len(word) < 256]
    beside = dict.fromkeys((source.parent, world.resolve(source).parent)) if words else ()
    return [expand(world, word, directory) for word in words for directory in beside]
