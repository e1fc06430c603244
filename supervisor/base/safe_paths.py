"""Reaching a place that a seat can write to, without following a link that it may have put on the way."""

import os

from supervisor.base.system import read_regular

# With O_PATH, which only Linux has, the right to pass through a directory is enough.
_DIRECTORY = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


def open_directory(path: str, root: str | int = "/", *, create: bool = False) -> int:
    """Open `path` beneath `root`, for use as a `dir_fd`. A link anywhere in `path` raises OSError.

    `root` is a descriptor, or a directory whose parents are trusted. `create` makes the directories that are missing.
    """
    directory = os.dup(root) if isinstance(root, int) else os.open(root, _DIRECTORY)
    for name in filter(None, path.split("/")):
        try:
            if create:
                _make_if_missing(name, directory)
            deeper = os.open(name, _DIRECTORY, dir_fd=directory)
        except OSError as error:
            error.filename = path if isinstance(root, int) else os.path.join(root, path)
            raise
        finally:
            os.close(directory)
        directory = deeper
    return directory


def _make_if_missing(name: str, directory: int) -> None:
    try:
        os.mkdir(name, dir_fd=directory)
    except FileExistsError:
        pass


class ParentOf:
    """`with ParentOf(path) as (directory, name)` opens the directory that holds `path`, as `open_directory` does."""

    def __init__(self, path: str, root: str = "/", *, create: bool = False) -> None:
        parent, _, self._name = path.rpartition("/")
        self._directory = open_directory(parent, root, create=create)

    def __enter__(self) -> tuple[int, str]:
        return self._directory, self._name

    def __exit__(self, *error: object) -> None:
        os.close(self._directory)


def read_plain_file(path: str, limit: int) -> bytes | None:
    """A file's bytes. None unless it is a readable regular file within `limit`, with no link on the way to it."""
    try:
        with ParentOf(path) as (directory, name):
            return read_regular(name, limit, directory, os.O_NOFOLLOW)
    except OSError:
        return None


def is_within(path: str, *tops: str) -> bool:
    """Whether a path is one of `tops` or beneath one, by its text alone."""
    return f"{path}/".startswith(tuple([f"{top}/" for top in tops]))
