"""Running git."""

import os
import subprocess
from pathlib import Path

from policies.errors import Failure
from supervisor.storage.recorder import Recorder

# Git gives these to hooks and aliases. They would send every command to the caller's checkout.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


def environment_in(world: Recorder, directory: Path) -> dict[str, str]:
    """The caller's environment, for a program that works in `directory`."""
    return {name: value for name, value in world.env.items() if name not in _LOCATING} | {"PWD": str(directory)}


def git(world: Recorder, directory: Path, *args: str | Path, may_say_no: bool = False) -> str | None:
    """What git printed. With `may_say_no`, status 1 is an answer and gives None."""
    command: list[str | Path] = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *args]
    env = environment_in(world, directory)
    done = subprocess.run(command, cwd=directory, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode == 1 and may_say_no:
        return None
    if done.returncode:
        lines = [line for line in os.fsdecode(done.stderr).splitlines() if line and not line.startswith("hint:")]
        raise Failure(f"git failed in {directory}: {' '.join(lines[-3:]) or f'status {done.returncode}'}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def status(world: Recorder, directory: Path, *args: str) -> list[tuple[str, str]]:
    """Each changed path and its two-letter state. Submodules are not entered: they have their own config to obey."""
    options = ["--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty"]
    listing = git(world, directory, "status", *options, *args) or ""
    return [(entry[:2], entry[3:]) for entry in listing.split("\0") if entry]
