"""Removing the placeholders that `handoff.mounts` made for pins on absent paths."""

import os
import stat

from supervisor.handoff.system import MAX_PLACEHOLDER_BYTES, PLACEHOLDER_NS


def remove(locks: list[int]) -> None:
    """Removing one would uncover it in every other seat, so each is left to the last."""
    for directory in locks:
        import fcntl

        try:
            fcntl.flock(directory, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for name in os.listdir(directory):
                _remove_if_placeholder(directory, name)
        except OSError:
            pass
        finally:
            os.close(directory)


def _remove_if_placeholder(directory: int, name: str) -> None:
    try:
        status = os.stat(name, dir_fd=directory, follow_symlinks=False)
        if status.st_mtime_ns == PLACEHOLDER_NS and stat.S_ISDIR(status.st_mode):
            os.rmdir(name, dir_fd=directory)
        elif is_placeholder_file(status):
            os.unlink(name, dir_fd=directory)
    except OSError:
        pass


def is_placeholder_file(status: os.stat_result) -> bool:
    """The date alone is not enough, since a seat can set it."""
    return (
        status.st_mtime_ns == PLACEHOLDER_NS
        and stat.S_ISREG(status.st_mode)
        and status.st_size <= MAX_PLACEHOLDER_BYTES
    )
