"""Locks between processes. Each is an `flock`, so a forked child keeps it, and it ends with its last holder."""

import fcntl
import os
import time

from policies.errors import Failure

FOREVER = float("inf")
PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.01


def take_lock(descriptor: int, *, shared: bool = False, patience: float = 0) -> bool:
    """Lock an open file or directory. False if another process still holds it after `patience` seconds."""
    operation = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if patience == FOREVER else fcntl.LOCK_NB)
    deadline = time.monotonic() + patience
    while True:
        try:
            fcntl.flock(descriptor, operation)
            return True
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL_SECONDS)


def announce_launch(state: str) -> None:
    """Until its exec, no process shows which bundle and settings a launch has chosen, so `gc` has to leave them all."""
    try:
        take_lock(os.open(state, os.O_RDONLY | os.O_DIRECTORY), shared=True, patience=0.1)
    except OSError:
        pass  # there is nothing to collect yet, or we are in a sandbox


def is_a_launch_starting(state: str, patience: float = 0) -> bool:
    probe = Lock(state, is_directory=True, patience=patience)
    try:
        if not probe.acquire():
            return True
    except OSError:
        return False  # as on NFS, which cannot lock a directory
    probe.release()
    return False


class Lock:
    """An exclusive lock on a directory, or on a file that is made if it is missing. `with` takes it or fails."""

    def __init__(self, path: str | os.PathLike[str], *, is_directory: bool = False, patience: float = PATIENCE_SECONDS):
        self._path = path
        # NFS locks a file only for a writer.
        self._flags = os.O_DIRECTORY if is_directory else os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
        self._patience = patience

    def acquire(self) -> bool:
        """Take the lock. False if the patience runs out first."""
        deadline = time.monotonic() + self._patience
        while True:
            self.descriptor = os.open(self._path, self._flags, 0o666)
            taken = False
            try:
                if not take_lock(self.descriptor, patience=deadline - time.monotonic()):
                    return False
                # The last holder may have removed the file, and a lock on that one would exclude nobody.
                taken = os.path.samestat(os.fstat(self.descriptor), os.stat(self._path))
            except FileNotFoundError:
                pass
            finally:
                if not taken:
                    self.release()
            if taken:
                return True

    def release(self) -> None:
        os.close(self.descriptor)

    def __enter__(self) -> None:
        if not self.acquire():
            raise Failure(f"{self._path} is held by another process; wait for it or end it, then retry")

    def __exit__(self, *error: object) -> None:
        self.release()
