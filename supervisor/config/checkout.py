"""The checkout around the working directory, read from git's own files so that deciding runs no program."""

from pathlib import Path
from typing import NamedTuple

from policies.formats.git_layout import main_checkout
from policies.world import World, repository_root


class Checkout(NamedTuple):
    root: Path | None
    """The top of the git checkout or linked worktree."""
    main: Path | None
    """The main checkout of a linked worktree."""
    directories: tuple[Path, ...]
    """Where config files are looked for, nearest first.

    A linked worktree goes on in its main checkout, where untracked config files stay.
    """

    def in_main(self, path: Path) -> Path | None:
        """The same place in the main checkout."""
        if self.root and self.main and path.is_relative_to(self.root):
            return self.main / path.relative_to(self.root)
        return None

    def holds(self, directory: Path) -> bool:
        return any(top and directory.is_relative_to(top) for top in (self.root, self.main))


def checkout_of(world: World) -> Checkout:
    root = repository_root(world)
    main = root and main_checkout(world, root)
    upward = [world.cwd, *world.cwd.parents]
    if root and main:
        in_main = main / world.cwd.relative_to(root)
        upward = [*upward[: upward.index(root) + 1], in_main, *in_main.parents, *upward]
    above_home = set(world.home.parents) - {world.cwd, root}
    in_home = world.cwd.is_relative_to(world.home)
    return Checkout(root, main, tuple(up for up in dict.fromkeys(upward) if not (in_home and up in above_home)))
