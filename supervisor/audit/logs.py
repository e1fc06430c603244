"""The log's files, one for each day, and how far one has been read."""

import contextlib
import fnmatch
import gzip
import hashlib
import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from policies.world import World

MAX_LINE_BYTES = 4 << 20
_MARK_BYTES = 4096


@dataclass(slots=True)
class Cursor:
    offset: int = 0
    line: int = 0
    """The number of the last line read."""
    mark: str = ""
    """Set by `Log.marked`, to tell later whether the file is still the one that was read."""


@dataclass(frozen=True)
class Log:
    """One day's file as it was when listed. What is appended later is left for the next listing."""

    path: Path
    size: int
    modified: float

    @property
    def day(self) -> str:
        return self.path.name.partition(".")[0]

    def _open(self) -> BinaryIO | gzip.GzipFile:
        return self.path.open("rb", buffering=1 << 17)

    def lines(self, cursor: Cursor, *, growing: bool = False) -> Iterator[bytes]:
        """The lines after `cursor`, which moves past each. If `growing`, a last line without its end is left."""
        if cursor.offset >= self.size:
            return
        try:
            file = self._open()
        except FileNotFoundError:  # `gc` has just removed it
            return
        with file:
            file.seek(cursor.offset)
            read, size = file.readline, self.size
            while cursor.offset < size and (line := read(MAX_LINE_BYTES)):
                length = len(line)
                if line[-1] != 10:
                    rest = line
                    while len(rest) == MAX_LINE_BYTES and rest[-1] != 10:
                        length += len(rest := read(MAX_LINE_BYTES))
                    if growing and not rest.endswith(b"\n"):
                        return
                cursor.offset += length
                cursor.line += 1
                yield line

    def pieces(self, length: int) -> "Iterator[tuple[Log, int]]":
        """Runs of whole lines, of about `length` bytes: the file up to the end of each, and where that starts."""
        start = 0
        with contextlib.suppress(FileNotFoundError), self.path.open("rb") as file:
            while start + length < self.size:
                file.seek(start + length)
                while (rest := file.readline(MAX_LINE_BYTES)) and not rest.endswith(b"\n"):
                    pass
                yield Log(self.path, end := file.tell(), self.modified), start
                start = end
        if start < self.size:
            yield self, start

    def marked(self, cursor: Cursor) -> Cursor:
        """A copy of `cursor` that is worth storing."""
        start = max(0, cursor.offset - _MARK_BYTES)
        with self.path.open("rb", buffering=0) as file:
            before = os.pread(file.fileno(), cursor.offset - start, start)
        return Cursor(cursor.offset, cursor.line, hashlib.sha256(before).hexdigest()[:16])

    def continues(self, cursor: Cursor) -> bool:
        """False if the file was cut, edited or replaced since `cursor` was marked."""
        return cursor.offset <= self.size and self.marked(cursor) == cursor


@dataclass(frozen=True)
class _CompressedLog(Log):
    """Its size and offsets are those of its text."""

    checksum: str

    def _open(self) -> BinaryIO | gzip.GzipFile:
        return gzip.open(self.path)

    def lines(self, cursor: Cursor, *, growing: bool = False) -> Iterator[bytes]:
        with contextlib.suppress(EOFError, gzip.BadGzipFile, zlib.error):  # it is still being written, or damaged
            yield from super().lines(cursor, growing=growing)

    def marked(self, cursor: Cursor) -> Cursor:
        return Cursor(cursor.offset, cursor.line, self.checksum)


def logs(world: World) -> list[Log]:
    """Every day's file, oldest first. An earlier one may still grow: a launch appends to the day when it began."""
    return _matching(world, "????-??-??.jsonl")


def rotated_logs(world: World) -> list[Log]:
    """The files that a tool such as logrotate has renamed, and perhaps compressed."""
    found = []
    for log in _matching(world, "????-??-??.jsonl[.-]*"):
        if log.path.suffix != ".gz":
            found.append(log)
            continue
        with contextlib.suppress(OSError), log.path.open("rb") as file:
            file.seek(-8, os.SEEK_END)  # gzip ends with the checksum and the size of the text
            checksum, size = file.read(4).hex(), int.from_bytes(file.read(4), "little")
            found.append(_CompressedLog(log.path, size, log.modified, checksum))
    return found


def _matching(world: World, pattern: str) -> list[Log]:
    directory = world.state / "audit"
    try:
        names = fnmatch.filter(os.listdir(directory), pattern)
    except FileNotFoundError:
        return []
    found = []
    for name in sorted(names):
        try:
            status = os.stat(path := directory / name)
        except FileNotFoundError:
            continue
        if path.is_file():
            found.append(Log(path, status.st_size, status.st_mtime))
    return found
