"""Reading what a harness publishes, from outside its seat. See `harness_adapters.shared.activity.Files`."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING

from harness_adapters.shared.carrying import database
from supervisor.activity.watch import Marks, mark_of
from supervisor.base.safe_paths import ParentOf, open_directory

if TYPE_CHECKING:
    import sqlite3

_MAX_LINE_BYTES = 16 << 20
_BYTES_AT_A_TIME = 64 << 20
_TAIL_BYTES = 1 << 16
_MAX_ENTRIES = 100_000
_MAX_STEPS = 20_000_000


class SeatFiles:
    """`places` has the path of each of the seat's rules, with where its writes there go. None means nowhere."""

    def __init__(self, places: dict[str, str | None], offsets: dict[str, int]) -> None:
        self._places = places
        self._offsets = offsets
        self._room = _BYTES_AT_A_TIME
        self.looked_at: Marks = {}

    @property
    def has_more(self) -> bool:
        """Reading was cut short, so that a very long file cannot keep the record from being written."""
        return self._room <= 0

    def _outside(self, path: str) -> str:
        """A seat can plant links, and must not learn from its record what it could not have written itself."""
        real = place = os.path.realpath(path)
        while place not in self._places and place != "/":
            place = os.path.dirname(place)
        if not (source := self._places.get(place)):
            raise PermissionError(path)
        found = os.path.normpath(f"{source}/{real.removeprefix(place)}").replace("//", "/")
        self.looked_at.setdefault(found, mark_of(found))
        return found

    @contextlib.contextmanager
    def _opened(self, path: str) -> Iterator[IO[bytes]]:
        with ParentOf(self._outside(path)) as (directory, name):
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory)
        try:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise PermissionError(path)
            with open(descriptor, "rb", closefd=False) as file:
                yield file
        finally:
            os.close(descriptor)

    def modified(self, folder: str) -> dict[str, float]:
        times = {}
        with contextlib.suppress(OSError, ValueError), contextlib.ExitStack() as stack:
            stack.callback(os.close, place := open_directory(self._outside(folder)))
            stack.callback(os.close, directory := os.open(".", os.O_RDONLY, dir_fd=place))
            for entry, _ in zip(stack.enter_context(os.scandir(directory)), range(_MAX_ENTRIES), strict=False):
                with contextlib.suppress(OSError):
                    times[entry.name] = entry.stat(follow_symlinks=False).st_mtime
        return times

    def start_of(self, path: str, size: int) -> bytes:
        with contextlib.suppress(OSError, ValueError), self._opened(path) as file:
            return file.read(size)
        return b""

    def line_before(self, path: str, offset: int) -> bytes:
        with contextlib.suppress(OSError, ValueError), self._opened(path) as file:
            start = file.seek(max(0, offset - _TAIL_BYTES))
            return file.read(offset - start).removesuffix(b"\n").rpartition(b"\n")[2]
        return b""

    def new_lines(self, path: str) -> Iterator[bytes]:
        with contextlib.suppress(OSError, ValueError), self._opened(path) as file:
            # What is left of a file that has shrunk was read already.
            file.seek(min(self._offsets.get(path, 0), os.fstat(file.fileno()).st_size))
            while not self.has_more and (line := file.readline(_MAX_LINE_BYTES)):
                is_whole = line.endswith(b"\n")
                if not is_whole and len(line) < _MAX_LINE_BYTES:
                    return  # it is still being written
                self._room -= len(line)
                self._offsets[path] = file.tell()
                if is_whole:  # the end of a very long line is no JSON
                    yield line

    @contextlib.contextmanager
    def database(self, path: str) -> "Iterator[sqlite3.Connection | None]":
        import sqlite3

        with contextlib.ExitStack() as stack:
            connection = None
            with contextlib.suppress(OSError, ValueError, sqlite3.Error):
                self._outside(f"{path}-wal")
                if stat.S_ISREG(os.lstat(found := self._outside(path)).st_mode):
                    connection = stack.enter_context(database(Path(found), is_seats=True, steps=_MAX_STEPS, mode="ro"))
                    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_LINE_BYTES)
                    connection.text_factory = lambda data: data.decode(errors="replace")
            with contextlib.suppress(
                sqlite3.Error, UnicodeError
            ):  # busy, or not made yet; its next change brings another try
                yield connection
