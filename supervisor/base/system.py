"""The little of `os` and `hashlib` that every launch needs.

A wrapper starts Python without `site`, and then importing `os` alone costs a tenth of the launch. So modules on the
warm path use `posix`, which is what `os` re-exports, and import `os` only in their rare branches.
"""

import _stat
import posix
import sys
from _imp import source_hash

ABSENT = (FileNotFoundError, NotADirectoryError)
# The date of a sandbox's placeholders. They come and go with seats, so to a plan they are not there.
PLACEHOLDER_NS = 946_684_802 * 10**9
MAX_PLACEHOLDER_BYTES = len("{}\n")
_ENCODING = sys.getfilesystemencoding()


def encode(text: str) -> bytes:
    return text.encode(_ENCODING, "surrogateescape")


def decode(data: bytes) -> str:
    return data.decode(_ENCODING, "surrogateescape")


def checksum(data: bytes | memoryview) -> str:
    """Python's built-in SipHash. It notices a change, but may differ between versions: see `digest` for names."""
    return source_hash(0, data).hex()


def digest(data: bytes) -> str:
    from _blake2 import blake2b

    return blake2b(data, digest_size=12).hexdigest()


def unless_placeholder(status: "posix.stat_result", place: str | int) -> "posix.stat_result":
    """A seat can give anything that date, so only what is also as good as empty counts."""
    if status.st_mtime_ns == PLACEHOLDER_NS and (
        not posix.listdir(place) if _stat.S_ISDIR(status.st_mode) else status.st_size <= MAX_PLACEHOLDER_BYTES
    ):
        raise FileNotFoundError
    return status


def read_regular(path: str, limit: int, directory: int | None = None, flags: int = 0) -> bytes | None:
    """A file's bytes, or None if it is not a regular file within `limit`. A FIFO does not block."""
    descriptor = posix.open(path, posix.O_RDONLY | posix.O_NONBLOCK | flags, dir_fd=directory)
    try:
        status = unless_placeholder(posix.fstat(descriptor), descriptor)
        if not _stat.S_ISREG(status.st_mode) or status.st_size > limit:
            return None
        data = posix.read(descriptor, status.st_size + 1)
        while len(data) != status.st_size and (more := posix.read(descriptor, 1 << 16)):  # it is changing, or in /proc
            data += more
            if len(data) > limit:
                return None
        return data
    finally:
        posix.close(descriptor)


def write_all(descriptor: int, data: bytes) -> None:
    """A single write may take only a part, as when the disk fills or a signal arrives."""
    while data:
        data = data[posix.write(descriptor, data) :]


def reap(child: int) -> int:
    """Wait for a child, since the harness must not inherit one, and return its exit code."""
    return posix.waitstatus_to_exitcode(posix.waitpid(child, 0)[1])
