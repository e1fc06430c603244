"""The checkout around the working directory, read from git's own files so that deciding runs no program."""

import os
from dataclasses import dataclass
from pathlib import Path

from policies.world import World, repository_root

MAX_POINTER_BYTES = 8192


@dataclass(frozen=True)
class Checkout:
    root: Path | None
    """The top of the git checkout or linked worktree."""
    main: Path | None
    """The main checkout of a linked worktree."""
    directories: tuple[Path, ...]
    """Where config files are looked for, nearest first.

    A linked worktree goes on in its main checkout, where untracked config files stay.
    """

    def twin(self, path: Path) -> Path | None:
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
        twin = main / world.cwd.relative_to(root)
        upward = [*upward[: upward.index(root) + 1], twin, *twin.parents, *upward]
    above_home = set(world.home.parents) - {world.cwd, root}
    in_home = world.cwd.is_relative_to(world.home)
    return Checkout(root, main, tuple(up for up in dict.fromkeys(upward) if not (in_home and up in above_home)))


def main_checkout(world: World, root: Path) -> Path | None:
    """The main checkout or bare repository, if `root` is a linked worktree."""
    own = git_pointer(world, root / ".git")
    if not own or not is_worktree_of(world, own, root):
        return None
    repository = own.parent.parent
    main = repository.parent if repository.name == ".git" else repository
    return main if main != root else None


def is_worktree_of(world: World, own: Path, root: Path) -> bool:
    """Any directory can claim to be a worktree. Only a real one is listed in the repository, and pointed back to."""
    return own.parent.name == "worktrees" and git_pointer(world, own / "gitdir") == root / ".git"


def git_directories_of(world: World, root: Path) -> tuple[Path, Path]:
    """The git directory that a checkout claims as its own, and the one that all its worktrees share."""
    own = git_pointer(world, root / ".git") or world.resolve(root / ".git")
    return own, git_pointer(world, own / "commondir") or own


def git_pointer(world: World, file: Path) -> Path | None:
    """The real path that a `.git`, `gitdir` or `commondir` file names."""
    # Never through a link: the text becomes a path, which plans and messages show.
    if world.kind(file) != "file" or world.resolve(file) != world.resolve(file.parent) / file.name:
        return None
    prefix = b"gitdir: " if file.name == ".git" else b""
    data = world.read(file, MAX_POINTER_BYTES) or b""
    named = data.removeprefix(prefix).rstrip(b"\r\n")
    if not data.startswith(prefix) or not named or b"\0" in named:
        return None
    return world.resolve(file.parent / os.fsdecode(named))
