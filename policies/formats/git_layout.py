"""How git's own files tie a checkout to its repository. Reading them spares a launch from running git."""

import os
from pathlib import Path

from policies.formats.git_files import MAX_POINTER_BYTES, PRIVATE_FOLDER, pointer_target
from policies.world import World


def main_checkout(world: World, root: Path) -> Path | None:
    """The main checkout or bare repository, if `root` is a linked worktree."""
    own = git_pointer(world, root / ".git")
    if not own or not is_worktree_of(world, own, root):
        return None
    repository = own.parent.parent
    main = repository.parent if repository.name == ".git" else repository
    return main if main != root else None


def checkouts_of(world: World, root: Path) -> tuple[Path, ...]:
    """`root`, and the main checkout and linked worktrees of its repository."""
    main = main_checkout(world, root) or root
    common = git_directories_of(world, root)[1] if main != root else root / ".git"
    found = [root, main]
    for name in world.entries(common / "worktrees") if world.kind(common) == "directory" else ():
        own = common / "worktrees" / name
        pointer = git_pointer(world, own / "gitdir")
        # A seat can write the list, so a checkout counts only if it points back.
        if pointer and pointer.name == ".git" and git_pointer(world, pointer) == own:
            found.append(pointer.parent)
    return tuple(dict.fromkeys(found))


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
    if world.kind(file) != "file" or world.link((directory := world.resolve(file.parent)) / file.name) is not None:
        return None
    named = pointer_target(file.name, world.read(file, MAX_POINTER_BYTES) or b"")
    target = world.resolve(directory / os.fsdecode(named)) if named else None
    # Where nothing can be mounted, a running child's `.git` names its private directory, inside the real one.
    if target and target.parts[-6:-1] == ("worktrees", target.name, PRIVATE_FOLDER, "git", "worktrees"):
        return target.parents[3]
    return target
