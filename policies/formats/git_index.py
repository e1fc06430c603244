"""The names in git's index, in its versions 2 to 4. Reading them ourselves spares a launch from running git."""

import os

_STAT_BYTES = 40
_MODE_AT = 24
_SUBMODULE = (0o160000).to_bytes(4)
_EXTENDED = 0x40
_HASH_BYTES = (20, 32)


def tracked_paths(index: bytes, hash_bytes: int) -> list[str]:
    """Every entry's path from the top of the checkout. Raises `ValueError` if this is no index that we know."""
    return [os.fsdecode(name) for name, _ in _entries(index, hash_bytes)]


def submodule_paths(index: bytes) -> list[str]:
    """The paths that git takes for submodules, whichever hash the repository uses."""
    found: list[str] = []
    for hash_bytes in _HASH_BYTES if _SUBMODULE in index else ():
        try:
            entries = _entries(index, hash_bytes)
        except ValueError:
            continue
        found += [os.fsdecode(name) for name, at in entries if name and index.startswith(_SUBMODULE, at + _MODE_AT)]
    return found


def _entries(index: bytes, hash_bytes: int) -> list[tuple[bytes, int]]:
    """Each entry's name, and where the entry starts."""
    version, count = int.from_bytes(index[4:8]), int.from_bytes(index[8:12])
    if not index.startswith(b"DIRC") or version not in (2, 3, 4) or len(index) < 12:
        raise ValueError("not a git index of a known version")
    entries, name, entry = [], b"", 12
    try:
        for _ in range(count):
            start, at = entry, entry + _STAT_BYTES + hash_bytes
            length = (index[at] & 0xF) << 8 | index[at + 1]
            at += 4 if index[at] & _EXTENDED else 2
            if version == 4:  # a name is the one before it, less some bytes at the end, plus its own
                dropped, at = _number(index, at)
                end = index.index(b"\0", at)
                name, entry = name[: len(name) - dropped] + index[at:end], end + 1
            else:  # NULs pad an entry to a multiple of eight bytes
                end = index.index(b"\0", at)
                name, entry = index[at:end], entry + (end - entry + 8) // 8 * 8
            if length != min(len(name), 0xFFF):
                raise ValueError("the git index is damaged")
            entries.append((name, start))
    except IndexError:
        raise ValueError("the git index is cut short") from None
    return entries


def _number(data: bytes, at: int) -> tuple[int, int]:
    """A number in git's encoding of seven bits to a byte, and where it ends."""
    value = -1
    for end in range(at, at + 4):
        value = (value + 1) << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    raise ValueError("the git index is damaged")
