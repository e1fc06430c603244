"""Reading and writing hooks and configs where a seat can have put a link, a FIFO or anything else."""

import os
import stat

from supervisor.base.safe_paths import ParentOf, open_directory
from supervisor.base.system import ABSENT, read_regular, remove_tree, write_all, write_new

MAX_CONFIG_BYTES = 4 << 20
SETTINGS = ".settings"
"""The directory among seats' hooks that holds their configs."""
_MAX_HOOKS = 1000
_MAX_HOOKS_BYTES = 256 << 20

Hook = tuple[int, bytes]
"""A file's mode and content, or `stat.S_IFLNK` and a link's target."""


def read_config(path: str) -> bytes | None:
    """None unless it is a readable regular file with no link on the way. A placeholder is an empty config."""
    try:
        with ParentOf(path) as (directory, name):
            status = os.lstat(name, dir_fd=directory)
            is_empty = stat.S_ISREG(status.st_mode) and not status.st_size
            return b"" if is_empty else read_regular(name, MAX_CONFIG_BYTES, directory, os.O_NOFOLLOW)
    except OSError:
        return None


def read_hooks(path: str) -> dict[str, Hook]:
    """Every file and link beneath a directory, by its path from there, as far as the limits allow."""
    hooks: dict[str, Hook] = {}
    room = _MAX_HOOKS_BYTES
    try:
        top = open_directory(path)
    except OSError:
        return hooks
    try:
        for place, folders, files, directory in os.fwalk(dir_fd=top):
            if place == "." and SETTINGS in folders:
                folders.remove(SETTINGS)
            for name in sorted((*files, *folders))[: _MAX_HOOKS - len(hooks)]:
                if hook := _read_hook(name, directory, room):
                    hooks[f"{place}/{name}"[2:]], room = hook, room - len(hook[1])
    except (OSError, RecursionError):
        pass
    finally:
        os.close(top)
    return hooks


def _read_hook(name: str, directory: int, limit: int) -> Hook | None:
    try:
        mode = os.lstat(name, dir_fd=directory).st_mode
        if stat.S_ISLNK(mode):
            return stat.S_IFLNK, os.readlink(os.fsencode(name), dir_fd=directory)
        content = read_regular(name, limit, directory, os.O_NOFOLLOW) if stat.S_ISREG(mode) else None
    except OSError:
        return None
    return None if content is None else (mode & 0o777, content)


def put(path: str, file: Hook | None) -> None:
    """Replace a file or link all at once, or remove it."""
    if file is None:
        try:
            with ParentOf(path) as (directory, name):
                return os.unlink(name, dir_fd=directory)
        except ABSENT:
            return None
    mode, content = file
    with ParentOf(path, create=True) as (directory, name):
        staged = f".{os.urandom(4).hex()}.lock"
        try:
            if mode == stat.S_IFLNK:
                os.symlink(content, staged, dir_fd=directory)
            else:
                _write_with_mode(staged, directory, file)
            os.replace(staged, name, src_dir_fd=directory, dst_dir_fd=directory)
        except OSError:
            remove_tree(staged, directory)
            raise
    return None


def _write_with_mode(name: str, directory: int, file: Hook) -> None:
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=directory)
    try:
        write_all(descriptor, file[1])
        os.fchmod(descriptor, file[0])
    finally:
        os.close(descriptor)


class GitLock:
    """The lock that git takes to change a file. Raises FileExistsError if somebody has it."""

    def __init__(self, path: str) -> None:
        self._path = f"{path}.lock"

    def __enter__(self) -> None:
        with ParentOf(self._path) as (directory, name):
            write_new(name, b"", 0o600, directory)

    def __exit__(self, *error: object) -> None:
        put(self._path, None)
