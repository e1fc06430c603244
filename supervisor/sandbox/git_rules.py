"""The parts of a repository that a seat may write, and those that would run code outside it."""

import re
from collections.abc import Iterator
from pathlib import Path

from policies.reach import Rule
from policies.world import World
from supervisor.config.checkout import git_pointer, is_worktree_of
from supervisor.sandbox.real_paths import RealPaths

_REASON = "git runs what it names"
_GITS_OWN = re.compile(
    r"[A-Z_]+|branches|commondir|config(\.\w+)?|description|gc\.\w+|hooks|index|info|lfs|logs|modules|objects"
    r"|packed-refs|refs|reftable|rr-cache|shallow|worktrees"
)


def git_directories(world: World, real: RealPaths, workspace: Path) -> tuple[Path, Path] | None:
    """The workspace's own git directory and the common one.

    A `.git` file is the checkout's to write, so it counts only if the directory that it names points back.
    """
    dot_git = workspace / ".git"
    if world.kind(dot_git) == "directory":
        return (dot_git, dot_git) if real.of(dot_git) == dot_git else None
    own = git_pointer(world, dot_git)
    if own is None:
        return None
    if own.parent.name == "worktrees" and git_pointer(world, own / "gitdir"):
        common, points_back = own.parent.parent, is_worktree_of(world, own, workspace)
    else:
        submodule = re.search(r"^\s*worktree = (.+)$", _text(world, real, own / "config"), re.M)
        common, points_back = own, bool(submodule and real.of(own / submodule[1]) == workspace)
    return (own, common) if points_back and own != workspace and _is_only_gits(world, common) else None


def _is_only_gits(world: World, directory: Path) -> bool:
    """A seat can plant the pointer back in any directory that it was once granted, or beside a worktree."""
    if directory.name.endswith(".git") or any(up.match("*.git/modules") for up in directory.parents):
        return True
    return all(map(_GITS_OWN.fullmatch, world.unrecorded().entries(directory)))


def git_rules(world: World, real: RealPaths, workspace: Path) -> Iterator[Rule]:
    found = git_directories(world, real, workspace)
    if found is None:
        if world.kind(workspace / ".git") != "absent":
            yield Rule(workspace / ".git", "pinned", _REASON)
        return
    own, common = found
    if own != workspace / ".git":
        yield Rule(common, "write", "the workspace's git directory")
        yield Rule(workspace / ".git", "pinned", _REASON)
    yield from _repository(world, common)
    if world.kind(common / "worktrees") == "directory":
        for name in world.entries(common / "worktrees"):
            if common / "worktrees" / name != own:
                yield Rule(common / "worktrees" / name, "pinned", "another worktree's git directory")
    if own != common:
        yield from (Rule(own / name, "pinned", _REASON) for name in ("commondir", "gitdir"))
        yield Rule(own / "config.worktree", "pinned", _REASON, absent=b"")
        yield from _submodules(world, own / "modules")


def _repository(world: World, directory: Path) -> Iterator[Rule]:
    yield Rule(directory / "hooks", "pinned", _REASON, absent="directory")
    yield Rule(directory / "config", "pinned", _REASON, absent=b"", own_copy=True)
    yield Rule(directory / "config.worktree", "pinned", _REASON, absent=b"")
    # It would send git to another directory's hooks and config. A dot says "this one".
    yield Rule(directory / "commondir", "pinned", _REASON, absent=b".\n")
    yield from _submodules(world, directory / "modules")


def _submodules(world: World, directory: Path) -> Iterator[Rule]:
    """A submodule's name may hold slashes, so its repository can be at any depth."""
    for name, kind in world.entries(directory).items():
        if kind == "directory":
            # A seat can remove HEAD for the next launch to see, but not the pinned config.
            is_repository = any(world.kind(directory / name / mark) == "file" for mark in ("config", "HEAD"))
            yield from (_repository if is_repository else _submodules)(world, directory / name)


def _text(world: World, real: RealPaths, path: Path) -> str:
    """Never through a link: the text becomes a path, which plans and messages show."""
    data = world.read(path) if world.kind(path) == "file" and real.of(path) == path else None
    return (data or b"").decode(errors="surrogateescape").replace("\0", "")
