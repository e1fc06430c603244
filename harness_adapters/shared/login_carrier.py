"""Carrying logins between a harness's real file and a seat's copy, which lacks other servers'. See `shared.carrying`.

A refresh token works once, so the keeper carries whenever either file changes. Each login goes its own way, by a ledger
of the digests that both sides last agreed on.
"""

import contextlib
import hashlib
import json
import os
import stat
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from harness_adapters.shared.carried_files import Side
from harness_adapters.shared.carrying import Carry
from harness_adapters.shared.store_directories import directory_in

Logins = dict[str, Any]
"""By key. One in a section has the section's name and a slash in front."""
_MAX_BYTES = 1 << 20
_LEDGER = "ledger.json"
# A harness takes an older lock for one that a killed process left.
_LOCK_SECONDS = 10
# Some harnesses empty the file and then write it, and a busy machine can put a long pause between the two.
_WRITING_SECONDS = 2


class _File(NamedTuple):
    logins: Logins
    date: int
    """0 if there is no file, or nothing to go by in it."""
    mark: list[int] | None
    """The file as it was before it was read."""


def watched(job: Carry) -> list[Path]:
    files = (job.places["real"], job.places["copy"])
    return [*files, *(file.with_name(name) for file in files for name in job.options["locks"])]


def carry(job: Carry) -> None:
    store = Side(job.store)
    saved = store.read(_LEDGER) or b"{}"
    ledger = json.loads(saved)
    # Before the logins, so that a lock which is seen to be gone is let go only after what it guarded has been carried.
    holders = {name: _holders(job, name, ledger) for name in job.options["locks"]}
    for name, held in holders.items():
        _take_for_the_other_side(job, name, held, ledger)
    with contextlib.suppress(ValueError):  # a harness has written meanwhile or has yet to, and that is heard of too
        ledger["agreed"] = _merge(job, ledger.get("agreed", {}))
    for name in (name for name, held in holders.items() if not held):
        _let_go(job, name, ledger)
    if (data := json.dumps(ledger).encode()) != saved:
        store.replace(_LEDGER, data)


def _merge(job: Carry, agreed: dict[str, str]) -> dict[str, str]:
    copy, real = _read_once_written(job, "copy"), _read_once_written(job, "real")
    is_emptied = real.mark and not real.date  # as by a full disk; logging out leaves a table or no file
    agreed = agreed if copy.date and not is_emptied else {}
    reals, copies = dict(real.logins), dict(copy.logins)
    now: dict[str, str] = {}
    for key in dict.fromkeys((*real.logins, *copy.logins)):
        users, seats = real.logins.get(key), copy.logins.get(key)
        is_shared = _is_shared(job, key)
        if not is_shared and key not in agreed:
            continue
        if is_shared and _awaits_a_winner(job, users, seats, agreed.get(key)):
            now[key] = agreed[key]
            continue
        if _digest(seats) == agreed.get(key) or _is_obeyed(job, seats) or (_is_blank(seats) and _is_whole(users)):
            login = users
        elif _digest(users) == agreed.get(key):
            login = seats
        else:
            login = max((users, real.date), (seats, copy.date), key=lambda each: (_is_whole(each[0]), each[1]))[0]
        for side in (reals, copies):
            side.update({key: login}) if login is not None else side.pop(key, None)
        # The role has lost that server. A seat from before may have this copy too, and its keeper puts the login back.
        if not is_shared and not job.is_live:
            copies.pop(key, None)
        elif digest := _digest(login):
            now[key] = digest
    if reals != real.logins:
        _write(job, "real", reals, real.mark)
    if copies != copy.logins or (job.options["in_place"] and not copy.date):
        _write(job, "copy", copies, copy.mark)
    return now


def _read_once_written(job: Carry, side: str) -> _File:
    """A copy that stays unreadable is made anew. The user's own file is written over only if it is empty."""
    deadline = time.monotonic() + _WRITING_SECONDS
    while True:
        mark = _file_mark(job, side)
        try:
            return _File(*_read(job, side), mark)
        except ValueError:
            if mark and time.time() - mark[1] / 1e9 < _WRITING_SECONDS and time.monotonic() < deadline:
                time.sleep(0.02)
            elif side == "copy" or (mark and mark[2] == 0):
                return _File({}, 0, mark)
            else:
                raise


def _file_mark(job: Carry, side: str) -> list[int] | None:
    with _parent(job, side) as (directory, name), contextlib.suppress(FileNotFoundError):
        status = os.lstat(name, dir_fd=directory)
        return [status.st_ino, status.st_mtime_ns, status.st_size]
    return None


def _is_shared(job: Carry, key: str) -> bool:
    """The last pattern that matches decides, and one that starts with `!` leaves out."""
    matching = [each for each in job.options["keys"] if fnmatchcase(key, each.removeprefix("!"))]
    return bool(matching) and not matching[-1].startswith("!")


def _is_obeyed(job: Carry, login: object) -> bool:
    return isinstance(login, dict) and login.get("type") in job.options["obeyed_types"]


def _is_blank(login: object) -> bool:
    """A harness blanks a login whose refresh was refused."""
    return isinstance(login, dict) and login.get("refreshToken") == ""


def _is_whole(login: object) -> bool:
    return login is not None and not _is_blank(login)


def _awaits_a_winner(job: Carry, users: object, seats: object, agreed: str | None) -> bool:
    """Whether one side is blank and the other unchanged. That one may have won the refresh, and not saved it yet."""
    other = seats if _is_blank(users) else users if _is_blank(seats) and job.is_live else None
    return _is_whole(other) and _digest(other) == agreed


def _digest(login: object) -> str | None:
    return None if login is None else hashlib.sha256(json.dumps(login, sort_keys=True).encode()).hexdigest()


@contextlib.contextmanager
def _parent(job: Carry, side: str) -> Iterator[tuple[int, str]]:
    """No link is followed beneath the seat's own directory."""
    path = job.places[side]
    top = job.places["home"] if side == "copy" else path.parent
    top.mkdir(0o700, parents=True, exist_ok=True)
    with directory_in(top, path.parent.relative_to(top), create=True) as directory:
        yield directory, path.name


def _read(job: Carry, side: str) -> tuple[Logins, int]:
    with _parent(job, side) as (directory, name):
        try:
            status = os.lstat(name, dir_fd=directory)
        except FileNotFoundError:
            return {}, 0
        if not stat.S_ISREG(status.st_mode) or not 0 < status.st_size <= _MAX_BYTES:
            raise ValueError(name)
        with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory), "rb") as file:
            table = _parse(name, file.read(_MAX_BYTES).decode("utf-8-sig"))
    sections = {key: each for key, each in table.items() if key in job.options["sections"] and isinstance(each, dict)}
    logins = {key: each for key, each in table.items() if key not in sections}
    logins |= {f"{section}/{key}": each for section, inner in sections.items() for key, each in inner.items()}
    return logins, status.st_mtime_ns


def _parse(name: str, text: str) -> dict[str, Any]:
    try:
        if name.endswith(".yaml"):
            import yaml

            if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)):  # a few can fill the memory
                raise ValueError(name)
            return dict(json.loads(json.dumps(yaml.safe_load(text) or {})))
        return dict(json.loads(text))
    except Exception:
        raise ValueError(name) from None


def _write(job: Carry, side: str, logins: Logins, mark: list[int] | None) -> None:
    """Raises ValueError if the file is no longer as it was read, since it may hold a token that was just refreshed."""

    def check() -> None:
        if _file_mark(job, side) != mark:
            raise ValueError(side)

    table: dict[str, Any] = {}
    for key, login in logins.items():
        section, slash, inner = key.partition("/")
        if slash and section in job.options["sections"]:
            table[section] = {**table.get(section, {}), inner: login}
        elif key not in job.options["sections"]:
            table[key] = login
    in_place = job.options.get("in_place" if side == "copy" else "real_in_place")  # a rename would detach its mount
    with _parent(job, side) as (directory, name):
        if not table and side == "copy" and not in_place:  # a harness may take an empty file for a login
            check()
            os.unlink(name, dir_fd=directory)
            return
        data = _render(name, table).encode()
        if in_place and _is_file(name, directory):
            check()
            _fill(name, directory, data)
            return
        staged = f".tmp-{os.urandom(4).hex()}.lock"
        try:
            _fill(staged, directory, data)
            check()
            os.replace(staged, name, src_dir_fd=directory, dst_dir_fd=directory)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(staged, dir_fd=directory)


def _fill(name: str, directory: int, data: bytes) -> None:
    """The file is never empty meanwhile: a harness would take that for no logins, and save it so."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
    with open(os.open(name, flags, 0o600, dir_fd=directory), "wb") as file:
        os.fchmod(file.fileno(), 0o600)
        size = min(os.fstat(file.fileno()).st_size, _MAX_BYTES)
        if size:  # it grows first, so that a full disk spoils nothing
            file.seek(size)
            file.write(b" " * (len(data) - size))
            file.seek(0)
        file.write(data.ljust(size))
        file.truncate(len(data))
        os.fsync(file.fileno())


def _is_file(name: str, directory: int) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return stat.S_ISREG(os.lstat(name, dir_fd=directory).st_mode)
    return False


def _render(name: str, table: dict[str, Any]) -> str:
    if name.endswith(".yaml"):
        import yaml

        return yaml.safe_dump(table, sort_keys=False)
    return json.dumps(table, indent=2)


def _lock_mark(job: Carry, side: str, name: str) -> list[int] | None:
    with _parent(job, side) as (directory, _), contextlib.suppress(FileNotFoundError):
        status = os.lstat(name, dir_fd=directory)
        return [status.st_ino, status.st_mtime_ns]
    return None


def _holders(job: Carry, name: str, ledger: dict[str, Any]) -> list[str]:
    """The sides on which a harness holds this lock, which is a directory that it makes while it refreshes a token."""
    marks = {side: _lock_mark(job, side, name) for side in ("real", "copy")}
    theirs = {side: mark for side, mark in marks.items() if mark and [side, mark] != ledger.get(name)}
    return [side for side, mark in theirs.items() if time.time() - mark[1] / 1e9 < _LOCK_SECONDS]


def _take_for_the_other_side(job: Carry, name: str, held: list[str], ledger: dict[str, Any]) -> None:
    if len(held) == 1:
        other = "copy" if held == ["real"] else "real"
        with _parent(job, other) as (directory, _), contextlib.suppress(FileExistsError):
            os.mkdir(name, dir_fd=directory)
            ledger[name] = [other, _lock_mark(job, other, name)]


def _let_go(job: Carry, name: str, ledger: dict[str, Any]) -> None:
    side, mark = ledger.pop(name, (None, None))
    if side and _lock_mark(job, side, name) == mark:
        with _parent(job, side) as (directory, _):
            os.rmdir(name, dir_fd=directory)
