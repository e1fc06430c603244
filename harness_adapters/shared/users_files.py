"""Finding the files that the user's settings name, for `Footprint.reads`."""

from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from policies.world import World, repository_root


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
