"""Who is using a directory. The locks are on the directory itself, so they leave no file and can be shared."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from policies.errors import Failure
from supervisor.base.locks import FOREVER, Lock, take_lock

# A listing holds the lock for a moment.
_PATIENCE_SECONDS = 0.1


def in_turn(directory: Path) -> Lock:
    """Wait for whoever is ahead, however long: it may be the checkout of a large repository."""
    return Lock(directory, is_directory=True, patience=FOREVER)


@contextlib.contextmanager
def claimed(worktree: Path) -> Iterator[int]:
    """Keep every other command out of a worktree, making its directory if need be.

    The claim lasts for as long as any process has the descriptor, so a child's runner can take it over.
    """
    worktree.mkdir(exist_ok=True)
    lock = Lock(worktree, is_directory=True, patience=_PATIENCE_SECONDS)
    if not lock.acquire():
        raise Failure(f"{worktree} is in use by a child or its set-up; wait for it, or end it with acompose stop")
    try:
        take_lock(lock.descriptor, shared=True, patience=FOREVER)
        yield lock.descriptor
    finally:
        with contextlib.suppress(OSError):
            worktree.rmdir()  # only if nothing was ever put there
        lock.release()


def is_claimed(worktree: Path) -> bool:
    lock = Lock(worktree, is_directory=True, patience=0)
    if is_free := lock.acquire():
        lock.release()
    return not is_free
