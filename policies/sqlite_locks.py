"""The byte ranges that SQLite locks, from its file format. A warm launch may load this: it imports built-ins only."""

import fcntl
import os
import sys

RESERVED_BYTE = (0x40000001, 1)
READERS_BYTES = (0x40000002, 510)
_WAL_MODE_AT, _WAL_MODE = 18, b"\2\2"


def is_in_wal_mode(descriptor: int) -> bool:
    return os.pread(descriptor, len(_WAL_MODE), _WAL_MODE_AT) == _WAL_MODE


def lock_for_reading(descriptor: int, span: tuple[int, int], *, wait: bool) -> None:
    """Linux only. The lock belongs to the open file, so it passes to another process with the descriptor."""
    # `struct flock`: the kind of lock, the start, the length and no process, each padded to eight bytes.
    request = b"".join(number.to_bytes(8, sys.byteorder) for number in (fcntl.F_RDLCK, *span, 0))
    fcntl.fcntl(descriptor, fcntl.F_OFD_SETLKW if wait else fcntl.F_OFD_SETLK, request)
