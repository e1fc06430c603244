"""Exclusive locks that give up with a clear error."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from policies.errors import Failure

PATIENCE_SECONDS = 60


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold an `flock` on `path`."""
    import filelock  # a command that takes no lock should not wait for it

    lock = filelock.FileLock(path, timeout=PATIENCE_SECONDS)
    try:
        lock.acquire(poll_interval=0.01)
    except filelock.Timeout:
        raise Failure(f"{path} is held by another process; wait for it or end it, then retry") from None
    try:
        yield
    finally:
        lock.release()
