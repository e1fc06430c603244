"""Locks that give up after a time."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from policies.errors import Failure

PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.01


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold an `flock` on `path`."""
    import filelock  # a command that takes no lock should not wait for it

    lock = filelock.FileLock(path, timeout=PATIENCE_SECONDS)
    try:
        lock.acquire(poll_interval=_POLL_SECONDS)
    except filelock.Timeout:
        raise Failure(f"{path} is held by another process; wait for it or end it, then retry") from None
    try:
        yield
    finally:
        lock.release()


def lock_descriptor(descriptor: int, *, shared: bool = False, seconds: float = PATIENCE_SECONDS) -> bool:
    """For what filelock cannot give: a shared lock, or one that a forked child keeps. False if it is held too long."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            if time.monotonic() > deadline:
                return False
            time.sleep(_POLL_SECONDS)
