"""Keeping files alike in a harness's real directory and in a repository's store.

A path is relative to either. Seats can write beneath its first directory, so no link is followed there.
What the user deletes goes from the store too. What a seat deletes comes back.
"""

import contextlib
import hashlib
import json
import os
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

from harness_adapters.shared.store_directories import directory_in

MAX_BYTES = 1 << 30
Mark = list[int]
"""A file's size and date."""
_STAGED = ".carrying"
_SET_ASIDE = "set-aside"


def store_for(directory: Path, real: Path) -> Path:
    """The part of a repository's store that stands for one real directory. People keep one for each account."""
    return directory / hashlib.sha256(os.fsencode(real)).hexdigest()[:8]


class Side:
    def __init__(self, root: Path) -> None:
        self.root = root

    @contextlib.contextmanager
    def _parent(self, path: str, make: bool = False) -> Iterator[tuple[int, str]]:
        *folders, name = path.split("/")
        top = self.root.joinpath(*folders[:1])
        if make:
            top.mkdir(0o700, parents=True, exist_ok=True)
        with directory_in(top, Path(*folders[1:]), create=make) as directory:
            yield directory, name

    def names(self, folder: str) -> list[str]:
        with contextlib.suppress(OSError), self._parent(f"{folder}/") as (directory, _):
            return os.listdir(directory)
        return []

    def files(self, folder: str, depth: int = 4) -> dict[str, Mark]:
        """The regular files beneath a folder."""
        found: dict[str, Mark] = {}
        with contextlib.suppress(OSError), self._parent(f"{folder}/") as (directory, _):
            for entry in list(os.scandir(directory)):
                with contextlib.suppress(FileNotFoundError):
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode) and depth:
                        found |= self.files(f"{folder}/{entry.name}", depth - 1)
                    elif stat.S_ISREG(status.st_mode) and entry.name != _STAGED and not entry.name.endswith(".lock"):
                        found[f"{folder}/{entry.name}"] = [status.st_size, status.st_mtime_ns]
        return found

    def read(self, path: str, first_bytes: int | None = None) -> bytes | None:
        """None unless it is a regular file of a size that we carry."""
        with contextlib.suppress(OSError), self._parent(path) as (directory, name):
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory)
            with open(descriptor, "rb") as file:
                status = os.fstat(file.fileno())
                if stat.S_ISREG(status.st_mode) and (first_bytes or status.st_size <= MAX_BYTES):
                    return file.read(first_bytes or status.st_size)
        return None

    def append(self, path: str, data: bytes, date: int | None = None) -> Mark:
        """In place, since the harness may have the file open."""
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
        with self._parent(path, make=True) as (directory, name):
            return _written(os.open(name, flags, 0o600, dir_fd=directory), data, date)

    def replace(self, path: str, data: bytes, date: int | None = None) -> Mark:
        with self._parent(path, make=True) as (directory, name):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(_STAGED, dir_fd=directory)
            mark = _written(os.open(_STAGED, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=directory), data, date)
            os.replace(_STAGED, name, src_dir_fd=directory, dst_dir_fd=directory)
            return mark

    def move(self, path: str, to: str) -> None:
        with self._parent(path) as (source, name), self._parent(to, make=True) as (destination, new_name):
            os.rename(name, new_name, src_dir_fd=source, dst_dir_fd=destination)

    def remove(self, path: str) -> None:
        with self._parent(path) as (directory, name):
            os.unlink(name, dir_fd=directory)


def _written(descriptor: int, data: bytes, date: int | None) -> Mark:
    with open(descriptor, "wb") as file:
        file.write(data)
        file.flush()
        if date:  # harnesses list conversations by it
            os.utime(descriptor, ns=(date, date))
        status = os.fstat(descriptor)
        return [status.st_size, status.st_mtime_ns]


class Pair:
    """Both sides, and a ledger of what was alike after the last carry. Losing the ledger loses no conversation."""

    def __init__(self, real: Path, store: Path) -> None:
        self.real, self.own = Side(real), Side(store)
        self._saved = self.own.read("ledger.json")
        self._ledger: dict[str, dict[str, Any]] = {}
        with contextlib.suppress(ValueError):
            self._ledger = json.loads(self._saved or b"{}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if (data := json.dumps(self._ledger).encode()) != self._saved:
            self.own.replace("ledger.json", data)

    def noted(self, subject: str) -> dict[str, Any]:
        return self._ledger.setdefault(subject, {})

    def carry_file(
        self, path: str, real: Mark | None, own: Mark | None, is_ours: Callable[[bytes], bool] = lambda data: True
    ) -> None:
        """`real` and `own` are from `Side.files`. What `is_ours` rejects of a seat's stays in the store."""
        noted = self.noted("files")
        was_real, was_own = noted.get(path, (None, None))
        if (real, own) == (was_real, was_own):
            return
        if real is None and own == was_own:
            self.own.remove(path)
            del noted[path]
            return
        reals, seats = self.real.read(path) if real else None, self.own.read(path) if own else None
        if (real and reals is None) or (own and seats is None):
            return
        if real and own and reals == seats:
            noted[path] = [real, own]
        elif own and seats is not None and _is_newer(seats, reals, is_only_change=real == was_real):
            if is_ours(seats):
                noted[path] = [_bring(self.real, path, reals, seats, own[1]), own]
        elif real and reals is not None:
            if seats and own != was_own and not reals.startswith(seats):  # both have gone on from the same point
                self.own.replace(f"{_SET_ASIDE}/{time.time_ns()}/{path}", seats)
            noted[path] = [real, _bring(self.own, path, seats, reals, real[1])]

    def carry_folder(self, folder: str) -> None:
        real, own = self.real.files(folder), self.own.files(folder)
        for path in sorted(real.keys() | own.keys()):
            self.carry_file(path, real.get(path), own.get(path))

    def carry_lines(self, real_path: str, own_path: str, is_ours: Callable[[bytes], bool]) -> list[bytes]:
        """Merge two logs that only grow, and return this repository's lines."""
        reals, seats = self.real.read(real_path), self.own.read(own_path)
        if reals is None and os.path.lexists(self.real.root / real_path):
            return []
        in_real = {_digest(line): line for line in _whole_lines(reals) if is_ours(line)}
        in_own = {_digest(line): line for line in _whole_lines(seats)}
        noted = self.noted("lines")
        deleted = set(noted.get(real_path, ())) - in_real.keys()
        new = {key: line for key, line in in_own.items() if key not in in_real and key not in deleted and is_ours(line)}
        if new or reals is None:  # made here, so that it is private and no placeholder
            self.real.append(real_path, _after(reals, list(new.values())))
        missing = [line for key, line in in_real.items() if key not in in_own]
        if seats is None or deleted & in_own.keys():
            kept = [line for key, line in in_own.items() if key not in deleted]
            self.own.replace(own_path, b"".join(kept + missing))
        elif missing:
            self.own.append(own_path, _after(seats, missing))
        noted[real_path] = sorted(in_real | new)
        return [*in_real.values(), *new.values()]


def _is_newer(seats: bytes, reals: bytes | None, is_only_change: bool) -> bool:
    return reals is None or seats.startswith(reals) or (is_only_change and not reals.startswith(seats))


def _bring(side: Side, path: str, old: bytes | None, new: bytes, date: int) -> Mark:
    if old is not None and new.startswith(old):
        return side.append(path, new[len(old) :], date)
    return side.replace(path, new, date)


def _whole_lines(data: bytes | None) -> list[bytes]:
    return [line + b"\n" for line in (data or b"").split(b"\n")[:-1] if line]


def _after(data: bytes | None, lines: list[bytes]) -> bytes:
    """A full disk may have cut the last line short."""
    return b"\n" * bool(data and not data.endswith(b"\n")) + b"".join(lines)


def _digest(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()[:16]


def parsed(line: bytes) -> dict[str, Any]:
    """One line of a log. Empty if it is no JSON object."""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(line), dict):
            return value
    return {}
