"""Real paths, found so that a warm launch checks them with one `stat` for each directory."""

import os
from pathlib import Path

from policies.errors import BadInput
from policies.world import World

_MAX_LINKS = 40


class RealPaths:
    def __init__(self, world: World) -> None:
        self._world = world
        # The working directory is real already, and part of every plan's key.
        self._known = {path: path for path in (world.cwd, *world.cwd.parents)}
        self._targets: dict[Path, str] = {}

    def of(self, path: Path, links: int = 0) -> Path:
        if path not in self._known:
            place = self.place_of(path, links)
            exists = self._world.kind(place.parent) == "directory"
            (target,) = self._world.links(place.parent, (place.name,)) if exists else (None,)
            if target and links > _MAX_LINKS:
                raise BadInput(f"{path} is a loop of links; remove it")
            if target:
                self._targets[place] = target
            self._known[path] = self.of(place.parent / target, links + 1) if target else place
        return self._known[path]

    def place_of(self, path: Path, links: int = 0) -> Path:
        """Where the entry itself is, even if it is a link."""
        return Path(os.path.normpath(self.of(path.parent, links) / path.name))

    def links_to(self, path: Path) -> set[Path]:
        """Every link that is followed on the way to the real path."""
        found: set[Path] = set()
        pending = [path] if self.of(path) != path else []
        while pending:
            step = pending.pop()
            for place in (self._targets.keys() & map(self.place_of, (step, *step.parents))) - found:
                found.add(place)
                pending.append(place.parent / self._targets[place])
        return found
