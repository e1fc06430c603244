"""Putting one of a workspace's files in the store, by a descriptor of its directory and through no link."""

import errno
import os
import stat

from supervisor.base.system import encode
from supervisor.checkpoints.store import chunks_of, digest_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.checkpoints.store import Entry, Store

BY_NAME = "n"
"""Starts the digest of a large git object that is stored under its name and size, and was never hashed."""
_LARGE_OBJECT_BYTES = 16 << 20
_SHORTEST_DIGEST = 38
_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


def is_large_object(in_git: str | None, name: str, size: int) -> bool:
    """Whether a file in this folder of a git directory is slow to copy, and named by git after its content."""
    has_digest = len(name) >= _SHORTEST_DIGEST
    return (
        size > _LARGE_OBJECT_BYTES
        and has_digest
        and in_git is not None
        and in_git.startswith(("objects/", "lfs/objects/"))
    )


def read_entry(store: "Store", directory: int, name: str, status: os.stat_result, open_up: bool) -> "Entry":
    if stat.S_ISLNK(status.st_mode):
        target = encode(os.readlink(name, dir_fd=directory))
        return stat.S_IFLNK, len(target), store.put(target), ""
    if not stat.S_ISREG(status.st_mode):
        return status.st_mode, 0, "", "special"
    file = _open(directory, name, status, open_up)
    try:
        return status.st_mode, *store.put_file(file, status.st_size), ""
    finally:
        os.close(file)


def read_large_object(store: "Store", directory: int, name: str, status: os.stat_result, verify: bool) -> "Entry":
    """git touches its packs without changing them, so a stored one is compared only with `verify`."""
    size = status.st_size
    digest = BY_NAME + digest_of(encode(f"{name} {size}"))
    file = _open(directory, name, status, verify)
    try:
        if not store.has(digest, size):
            if not store.link(directory, name, file, digest):
                store.add(chunks_of(file, size), digest)
        elif verify and not _are_equal(file, store.path_of(digest), size):
            return status.st_mode, *store.put_file(file, size), ""
        return status.st_mode, size, digest, ""
    finally:
        os.close(file)


def _are_equal(file: int, path: str, size: int) -> bool:
    with open(path, "rb") as stored:
        if os.path.sameopenfile(file, stored.fileno()):
            return True
        return all(chunk == stored.read(len(chunk)) for chunk in chunks_of(file, size))


def _open(directory: int, name: str, status: os.stat_result, open_up: bool) -> int:
    """With `open_up`, a file of ours that was made unreadable is opened all the same, and keeps its mode."""
    try:
        file = os.open(name, _FLAGS, dir_fd=directory)
    except PermissionError:
        if not open_up:
            raise
        os.chmod(name, stat.S_IMODE(status.st_mode) | stat.S_IRUSR, dir_fd=directory)
        file = os.open(name, _FLAGS, dir_fd=directory)
        os.fchmod(file, stat.S_IMODE(status.st_mode))
    if not stat.S_ISREG(os.fstat(file).st_mode):
        os.close(file)
        raise FileNotFoundError(errno.ENOENT, "it was replaced while it was being read", name)
    return file
