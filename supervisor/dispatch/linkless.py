"""Reaching a place that a seat can write to, without following a link that it may have put there."""

import os

_THROUGH = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


def open_directory(path: str) -> int:
    """A descriptor to use as `dir_fd`. `path` is absolute, and a link anywhere in it raises OSError."""
    directory = os.open("/", _THROUGH)
    for name in filter(None, path.split("/")):
        try:
            deeper = os.open(name, _THROUGH, dir_fd=directory)
        finally:
            os.close(directory)
        directory = deeper
    return directory
