"""A child's output: keeping it within a size, following it, and turning it into plain text."""

import codecs
import contextlib
import os
import re
from pathlib import Path

from supervisor.base.system import write_all
from supervisor.base.terminal import printable

MAX_PART_BYTES = 16 << 20
_CHUNK_BYTES = 1 << 16
# The control sequences, control strings and other escapes of ECMA-48.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])")


def _older_part(path: Path) -> Path:
    return path.with_suffix(".older")


class OutputWriter:
    """It keeps the newest two parts, so that a child which prints for ever cannot fill the disk."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor = self._open()

    def _open(self) -> int:
        return os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def write(self, data: bytes) -> None:
        with contextlib.suppress(OSError):  # a full disk loses output, and does not end the child
            if os.fstat(self._descriptor).st_size >= MAX_PART_BYTES:
                self._path.replace(_older_part(self._path))
                full, self._descriptor = self._descriptor, self._open()
                os.close(full)
            write_all(self._descriptor, data)


class OutputReader:
    """It reads from the oldest output that is kept, and never holds the writer up."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor = os.open(_older_part(path) if _older_part(path).exists() else path, os.O_RDONLY)

    def read(self) -> bytes:
        """The next piece, or nothing if there is no more for now."""
        while not (data := os.read(self._descriptor, _CHUNK_BYTES)):
            try:
                if os.path.samestat(os.fstat(self._descriptor), self._path.stat()):
                    break
                if data := os.read(self._descriptor, _CHUNK_BYTES):  # written just before the part was set aside
                    break
                finished, self._descriptor = self._descriptor, os.open(self._path, os.O_RDONLY)
            except FileNotFoundError:
                break
            os.close(finished)
        return data


class PlainText:
    """Turns what was written to a terminal into lines that hold nothing for a terminal to obey."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""

    def lines(self, data: bytes, *, is_last: bool = False) -> list[str]:
        """The lines that `data` completes."""
        *lines, self._unfinished = (self._unfinished + self._decoder.decode(data, is_last)).split("\n")
        if self._unfinished and (is_last or len(self._unfinished) > _CHUNK_BYTES):
            lines.append(self._unfinished)
            self._unfinished = ""
        return [_as_left_on_screen(line) for line in lines]


def _as_left_on_screen(line: str) -> str:
    """A spinner draws over its line again and again, so only the last drawing counts."""
    drawn = _ESCAPE.sub("", line).rstrip("\r").rpartition("\r")[2]
    return "\t".join(map(printable, drawn.split("\t"))).rstrip()
