"""Real paths, and the links that lead to them."""

import os
from pathlib import Path

from policies.world import World

_Link = tuple[Path, list[Path]]


class RealPaths:
    def __init__(self, world: World) -> None:
        self._world = world
        self._known: dict[Path, Path] = {}
        self._links: dict[Path, list[_Link]] = {}

    def of(self, path: Path) -> Path:
        if (real := self._known.get(path)) is None:
            # Paths share nearly all their parents, so each of those is resolved once.
            place = self.place_of(path) if path.name not in ("", "..") else None
            real = place if place and self._world.link(place) is None else self._world.resolve(path)
            self._known[path] = real
        return real

    def place_of(self, path: Path) -> Path:
        """Where the entry itself is, even if it is a link."""
        parent = path.parent
        real = self.of(parent) if path.name else self._world.resolve(parent)
        if path.name == "..":
            return real.parent
        return path if str(real) == str(parent) else real / path.name

    def links_to(self, path: Path) -> set[Path]:
        """Every link that is followed on the way to the real path."""
        found: set[Path] = set()
        pending = [path] if self.of(path) != path else []
        while pending:
            for place, targets in self._links_along(pending.pop()):
                if place not in found:
                    found.add(place)
                    pending += targets
        return found

    def _links_along(self, path: Path) -> list[_Link]:
        """The links among a path and its parents, with their targets. Remembered, since skills share their parents."""
        if path not in self._links:
            links = self._links_along(path.parent) if path.parent != path else []
            if self.of(place := self.place_of(path)) != place:
                targets = [place.parent / to for to in self._world.links(place.parent, (place.name,)) if to]
                links = [*links, (place, targets)]
            self._links[path] = links
        return self._links[path]


def is_shut(world: World, directory: Path) -> bool:
    """Somebody else's, such as a container's data, so a seat can neither enter it nor change that."""
    if os.access(directory, os.X_OK):
        return False
    status = world.status(directory)
    return status is not None and status[0] != os.getuid()
