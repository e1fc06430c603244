"""Carrying a cache's index from one seat to the next. It imports built-in modules only.

The user's own file hides the layer's, so without this a tool would not know what earlier seats fetched. SQLite's is
only sound with its own log, so the two are kept together, and only for as long as the user's are unchanged.
"""

import os
import stat

from supervisor.base.plans import key_for
from supervisor.base.safe_paths import ParentOf
from supervisor.base.system import ABSENT, remove_tree

_PARTS = ("", "-wal", "-journal")


def start_from_kept(layer: str, path: str, upper: str, host: str) -> None:
    """Copy what was kept of the database at `path` to its place `upper`. The machine's files are beneath `host`."""
    kept = f"{host}{_folder(f'{layer}/root', path)}/{key_for(_dates(host + path))}"
    for part in _PARTS:
        # The layer may hold the log of a database that a seat made before the user had one.
        is_stale = (
            part and os.path.lexists(f"{host}{layer}/root{path}{part}") and not os.path.exists(host + path + part)
        )
        if os.path.exists(source := f"{kept}/db{part}") or is_stale:
            os.makedirs(os.path.dirname(upper), exist_ok=True)
            with open(upper + part, "wb") as copy:
                _copy(source, copy.fileno())


def keep(root: str, path: str, upper: str, name: str, began_ns: int) -> None:
    """Take the database at `path` out of the upper directory of an ended seat, in which it is called `name`."""
    os.makedirs(staged := f"{upper}.{key_for(name)}", 0o700, exist_ok=True)
    try:
        with ParentOf(name, upper) as (directory, last):
            for part in (*_PARTS, "-shm"):
                if last + part in os.listdir(f"/proc/self/fd/{directory}"):
                    os.rename(last + part, f"{staged}/db{part}", src_dir_fd=directory)
    except (*ABSENT, PermissionError):
        return
    remove_tree(f"{staged}/db-shm")
    if not (names := os.listdir(staged)) or max(dates := _dates(path)) > began_ns:
        return
    for file in (f"{staged}/{each}" for each in names):
        if stat.S_ISREG(os.lstat(file).st_mode):
            os.chmod(file, 0o600)
        else:  # the seat deleted it
            remove_tree(file)
            open(file, "wb").close()
    remove_tree(folder := _folder(root, path))
    os.makedirs(folder, 0o700)
    os.rename(staged, f"{folder}/{key_for(dates)}")


def _folder(root: str, path: str) -> str:
    """In `root`, so that `gc` trims it with the cache that it describes."""
    return f"{root}/.databases/{key_for(path)}"


def _dates(path: str) -> list[int]:
    return [os.stat(path + part).st_mtime_ns if os.path.exists(path + part) else 0 for part in _PARTS]


def _copy(source: str, target: int) -> None:
    try:
        with open(source, "rb") as file:
            while os.sendfile(target, file.fileno(), None, 1 << 30):
                pass
    except ABSENT:
        pass
