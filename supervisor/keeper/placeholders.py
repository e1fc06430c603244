"""Removing the placeholders that a launch made for pins on absent paths."""

import os
import stat

from supervisor.base.locks import take_lock
from supervisor.base.system import MAX_PLACEHOLDER_BYTES, PLACEHOLDER_NS
from supervisor.sandbox.bubblewrap.mounts import INNER_GIT_DIRECTORIES


def remove(locks: list[int]) -> None:
    """Removing one would uncover it in every other seat, so each is left to the last."""
    for directory in locks:
        try:
            if take_lock(directory):
                names = os.listdir(directory)
                for name in names:
                    _remove_if_placeholder(directory, name)
                if "config" in names:
                    _remove_from_inner_git_directories(directory)
        except (OSError, RecursionError):
            pass
        finally:
            os.close(directory)


def _remove_from_inner_git_directories(repository: int) -> None:
    """They are searched, because a seat that ended earlier may have pinned more of them than this one did."""
    for top in set(INNER_GIT_DIRECTORIES).intersection(os.listdir(repository)):
        for _, folders, files, directory in os.fwalk(top, dir_fd=repository):
            if not take_lock(directory):
                folders.clear()
                continue
            for name in (*folders, *files):
                _remove_if_placeholder(directory, name)
            if "HEAD" in files and "objects" in folders:
                folders.remove("objects")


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
