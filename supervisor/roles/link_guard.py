"""Following links without leaving a source's root."""

from pathlib import Path

from policies.errors import BadInput
from policies.world import World

MAX_HOPS = 40
ANYWHERE = Path("/")
"""The root of what the user keeps for themselves, often as links into their dotfiles."""


class LinkGuard:
    """Checks that paths stay within a root. It resolves each parent once, since each costs a warm launch a `stat`."""

    def __init__(self, world: World, root: Path) -> None:
        self._world = world
        self._root = root
        self._parents: dict[Path, tuple[Path, bool]] = {}

    def real(self, path: Path) -> Path:
        """A path to the same thing that is known to stay within the root."""
        if self._root == ANYWHERE:
            return path
        current = path
        for _ in range(MAX_HOPS):
            if current == self._root or current.name in ("", ".."):
                real, inside = self._directory(current)
                break
            parent, inside = self._directory(current.parent)
            (target,) = self._world.links(parent, (current.name,))
            if target is None:
                real = parent / current.name
                inside = inside or real == self._directory(self._root)[0]
                break
            current = parent / target
        else:
            raise BadInput(f"{path}: its links form a loop; remove one")
        if not inside:
            raise BadInput(f"{path}: a link leads out of {self._root}; copy what it points to in its place")
        return real

    def _directory(self, path: Path) -> tuple[Path, bool]:
        known = self._parents.get(path)
        if known is None:
            real = self._world.resolve(path)
            inside = path == self._root or real.is_relative_to(self._directory(self._root)[0])
            known = self._parents[path] = real, inside
        return known
