"""Who is using a directory. The locks are on the directory itself, so they leave no file and can be shared."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from policies.errors import Failure


@contextlib.contextmanager
def _opened(directory: Path) -> Iterator[int]:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextlib.contextmanager
def in_turn(directory: Path) -> Iterator[None]:
    """Wait for whoever is ahead, however long: it may be the checkout of a large repository."""
    with _opened(directory) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def claimed(worktree: Path) -> Iterator[None]:
    """Keep every other command out of a worktree, making its directory if need be. A window can join the claim."""
    worktree.mkdir(exist_ok=True)
    with _opened(worktree) as descriptor:
        if not _take(descriptor):
            time.sleep(0.1)  # a listing holds it for a moment
            if not _take(descriptor):
                raise Failure(f"{worktree} is in use by a child or its set-up; wait for it, or close its window")
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                worktree.rmdir()  # only if nothing was ever put there


def is_claimed(worktree: Path) -> bool:
    with _opened(worktree) as descriptor:
        return not _take(descriptor)
