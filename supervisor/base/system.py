"""Small operations on files, bytes and processes that every launch needs."""

import os
import stat
import sys

from policies import IS_MACOS
from supervisor.base.cpython import source_hash, thread

ABSENT = (FileNotFoundError, NotADirectoryError)
# The date of a sandbox's placeholders. They come and go with seats, so to a plan they are not there.
PLACEHOLDER_NS = 946_684_802 * 10**9
MAX_PLACEHOLDER_BYTES = len("{}\n")
# File times advance with the kernel's tick, so they can be this far behind the clock. Some file systems keep seconds.
TICK_NS, COARSE_TICK_NS = 10_000_000, 2_000_000_000
_ENCODING = sys.getfilesystemencoding()


def encode(text: str) -> bytes:
    return text.encode(_ENCODING, "surrogateescape")


def decode(data: bytes) -> str:
    return data.decode(_ENCODING, "surrogateescape")


def as_json(value: object) -> str:
    """Encode with the C part of `json`. The package itself takes as long to import as Python takes to start."""
    from supervisor.base.cpython import json

    encoder = json.make_encoder(None, str, json.encode_basestring_ascii, None, ":", ",", False, False, False)
    return "".join(encoder(value, 0))


def checksum(data: bytes | memoryview) -> str:
    """Python's built-in SipHash. It notices a change, but may differ between versions: see `digest` for names."""
    return source_hash(0, data).hex()


def digest(data: bytes) -> str:
    from supervisor.base.cpython import hashlib

    return hashlib.blake2b(data, digest_size=12).hexdigest()


def unless_placeholder(status: os.stat_result, place: str | int) -> os.stat_result:
    """A seat can give anything that date, so only what is also as good as empty counts."""
    if status.st_mtime_ns == PLACEHOLDER_NS and (
        not os.listdir(place) if stat.S_ISDIR(status.st_mode) else status.st_size <= MAX_PLACEHOLDER_BYTES
    ):
        raise FileNotFoundError
    return status


def read_regular(path: str, limit: int, directory: int | None = None, flags: int = 0) -> bytes | None:
    """A file's bytes, or None if it is not a regular file within `limit`. A FIFO does not block."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | flags, dir_fd=directory)
    try:
        status = unless_placeholder(os.fstat(descriptor), descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
            return None
        data = os.read(descriptor, status.st_size + 1)
        while len(data) != status.st_size and (more := os.read(descriptor, 1 << 16)):  # it is changing, or in /proc
            data += more
            if len(data) > limit:
                return None
        return data
    finally:
        os.close(descriptor)


def write_all(descriptor: int, data: bytes) -> None:
    """A single write may take only a part, as when the disk fills or a signal arrives."""
    while data:
        data = data[os.write(descriptor, data) :]


def write_new(path: str, data: bytes, mode: int, directory: int | None = None) -> None:
    """Make a file with all of `data`, or leave none."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=directory)
    try:
        write_all(descriptor, data)
    except OSError:
        os.unlink(path, dir_fd=directory)
        raise
    finally:
        os.close(descriptor)


def replace_file(path: str, data: bytes, mode: int) -> None:
    """A reader finds the old content or the new."""
    write_new(staged := f"{path}.{os.urandom(4).hex()}", data, mode)
    os.rename(staged, path)


def remove_tree(path: "str | os.PathLike[str]", parent: int | None = None) -> None:
    """Remove a tree of ours, with the read-only folders that toolchains and overlays make. No link is followed."""
    from supervisor.base.tree_walk import remove_entry, walk

    try:
        top = os.lstat(path, dir_fd=parent)
    except FileNotFoundError:
        return
    for cursor, name, status in walk(os.fspath(path), parent, open_up=True) if stat.S_ISDIR(top.st_mode) else ():
        remove_entry(cursor.directory, name, status)
    remove_entry(parent, os.fspath(path), top)


def reap(child: int) -> int:
    """Wait for a child, since the harness must not inherit one, and return its exit code."""
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def widen_thread_stacks() -> None:
    """musl gives a thread 128 KiB, which planning overruns. This asks for glibc's usual size, also after a fork."""
    if not IS_MACOS:
        thread.stack_size(8 << 20)
