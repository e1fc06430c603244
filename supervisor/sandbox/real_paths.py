"""Real paths, and the links that lead to them."""

import os
from pathlib import Path

from policies.world import World


class RealPaths:
    def __init__(self, world: World) -> None:
        self._world = world
        self._known: dict[Path, Path] = {}

    def of(self, path: Path) -> Path:
        if path not in self._known:
            self._known[path] = self._world.resolve(path)
        return self._known[path]

    def place_of(self, path: Path) -> Path:
        """Where the entry itself is, even if it is a link."""
        return Path(os.path.normpath(self.of(path.parent) / path.name))

    def links_to(self, path: Path) -> set[Path]:
        """Every link that is followed on the way to the real path."""
        found: set[Path] = set()
        pending = [path] if self.of(path) != path else []
        while pending:
            step = pending.pop()
            for place in map(self.place_of, (step, *step.parents)):
                if place not in found and self.of(place) != place:
                    found.add(place)
                    pending += [place.parent / to for to in self._world.links(place.parent, (place.name,)) if to]
        return found


def is_shut(world: World, directory: Path) -> bool:
    """Somebody else's, such as a container's data, so a seat can neither enter it nor change that."""
    if os.access(directory, os.X_OK):
        return False
    status = world.status(directory)
    return status is not None and status[0] != os.getuid()
