"""The names in git's index, in its versions 2 to 4. Reading them ourselves spares a launch from running git."""

import os
import struct

_STAT_BYTES = 40
_EXTENDED = 0x4000


def tracked_paths(index: bytes, hash_bytes: int) -> list[str]:
    """Every entry's path from the top of the checkout. Raises `ValueError` if this is no index that we know."""
    try:
        signature, version, count = struct.unpack_from(">4sII", index)
        if signature != b"DIRC" or version not in (2, 3, 4):
            raise ValueError("not a git index of a known version")
        paths, name, entry = [], b"", 12
        for _ in range(count):
            at = entry + _STAT_BYTES + hash_bytes
            at += 4 if struct.unpack_from(">H", index, at)[0] & _EXTENDED else 2
            if version == 4:  # a name is the one before it, less some bytes at the end, plus its own
                dropped, at = _number(index, at)
                end = index.index(b"\0", at)
                name, entry = name[: len(name) - dropped] + index[at:end], end + 1
            else:  # NULs pad an entry to a multiple of eight bytes
                end = index.index(b"\0", at)
                name, entry = index[at:end], entry + (end - entry + 8) // 8 * 8
            paths.append(os.fsdecode(name))
    except (struct.error, IndexError):
        raise ValueError("the git index is cut short") from None
    return paths


def _number(data: bytes, at: int) -> tuple[int, int]:
    """A number in git's encoding of seven bits to a byte, and where it ends."""
    value = -1
    for end in range(at, at + 4):
        value = (value + 1) << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    raise ValueError("the git index is damaged")
