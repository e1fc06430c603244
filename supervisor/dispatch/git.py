"""Running git."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from policies.errors import Failure
from supervisor.dispatch.repository import Repository
from supervisor.storage.recorder import Recorder

# Git gives these to hooks and aliases. They would send every command to the caller's checkout.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_PATHS_A_CALL = 200


def environment_in(world: Recorder, directory: Path) -> dict[str, str]:
    """The caller's environment, for a program that works in `directory`."""
    return {name: value for name, value in world.env.items() if name not in _LOCATING} | {"PWD": str(directory)}


def git(world: Recorder, directory: Path, *args: str | Path, may_say_no: bool = False) -> str | None:
    """What git printed. With `may_say_no`, status 1 is an answer and gives None."""
    # Empty, since git before 2.35.2 would take `false` for a program to run.
    command: list[str | Path] = ["git", "--no-optional-locks", "-c", "core.fsmonitor=", *args]
    # GIT_LITERAL_PATHSPECS, which Magit sets, and its like would change what our arguments mean.
    env = {name: value for name, value in environment_in(world, directory).items() if not name.endswith("_PATHSPECS")}
    if "PATH" in env:  # from `directory`, a relative entry would find programs that a seat has left there
        env["PATH"] = ":".join(str(world.cwd / entry) for entry in env["PATH"].split(":"))
    done = subprocess.run(command, cwd=directory, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode == 1 and may_say_no:
        return None
    if done.returncode:
        lines = [line for line in os.fsdecode(done.stderr).splitlines() if line and not line.startswith("hint:")]
        raise Failure(f"git failed in {directory}: {' '.join(lines[-3:]) or f'status {done.returncode}'}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def shared_git(world: Recorder, repository: Repository, *args: str | Path, may_say_no: bool = False) -> str | None:
    """Run git on what all worktrees share. `safe.bareRepository` may forbid git to find that, so it is named."""
    return git(world, repository.main, "--git-dir", repository.common, *args, may_say_no=may_say_no)


def _located(directory: Path, gitdir: Path | None) -> tuple[str | Path, ...]:
    """A running child's `.git` can name its private git directory, whose config is the child's."""
    return ("--git-dir", gitdir, "--work-tree", directory) if gitdir else ()


def status(world: Recorder, directory: Path, *args: str, gitdir: Path | None = None) -> list[tuple[str, str]]:
    """Each changed path and its two-letter state. Submodules are not entered: they have their own config to obey."""
    options = ["--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty"]
    listing = git(world, directory, *_located(directory, gitdir), "status", *options, *args) or ""
    return [(entry[:2], entry[3:]) for entry in listing.split("\0") if entry]


def unwatched_edits(world: Recorder, directory: Path, gitdir: Path) -> Iterator[str]:
    """Changed files that `status` passes over, because they are marked assume-unchanged or skip-worktree."""
    located = _located(directory, gitdir)
    listing = git(world, directory, *located, "ls-files", "-v", "--stage", "-z") or ""
    marked = [entry.split("\t", 1) for entry in listing.split("\0") if entry[:1] in ("h", "s", "S")]
    staged = {path: head.split()[2] for head, path in marked if head.split()[1].startswith("100")}
    paths = [path for path in staged if (directory / path).is_file()]
    for start in range(0, len(paths), _PATHS_A_CALL):
        batch = paths[start : start + _PATHS_A_CALL]
        now = (git(world, directory, *located, "hash-object", "--", *batch) or "").split()
        yield from (path for path, digest in zip(batch, now, strict=True) if digest != staged[path])
