"""Carrying one repository's conversations between the user's SQLite database and the one that its seats use.

A ledger beside the store says how each conversation stood on both sides after the last carry. So a change or a
deletion on one side goes to the other, and a conversation that went on in both gets the rows of both.
"""

import contextlib
import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from harness_adapters.shared.carrying import Carry
from harness_adapters.shared.conversation_tables import Conversation, Head, Schema, Tables, opened

Change = Callable[[Carry, Conversation, Conversation | None, sqlite3.Connection], Conversation | None]
"""What a database is to hold of a conversation, given what it holds now. None leaves it for a later carry.

It runs in that database's transaction, and may add rows that the conversation needs.
"""
_USER, _SEAT = 0, 1
_BATCH = 50  # conversations in one transaction, so that a running harness never waits long


class Rows(NamedTuple):
    """One harness's database."""

    schema: Schema
    outward: Change
    """It must take out whatever the bare harness would obey or run."""
    inward: Change = lambda job, conversation, current, connection: conversation
    next_key: Callable[[str], str] | None = None
    """Another key to try for one that is taken. Without it, such a conversation stays where it is."""
    afterwards: Callable[[sqlite3.Connection, sqlite3.Connection], None] | None = None
    """Carries rows that are no conversations. It gets the user's database and the seats'."""


class _Pair(NamedTuple):
    """One conversation, as the user's database and the seats' had it."""

    keys: list[str]
    born: str
    marks: list[str] | None
    """None until its first copy is known to be committed."""


def watched(*databases: Path) -> list[Path]:
    return [path.with_name(path.name + ending) for path in databases for ending in ("", "-wal")]


def carry_rows(job: Carry, rows: Rows, users: Path, seats: Path) -> None:
    """Bring both databases up to date. `seats` is in the store. One that is missing is made like the other."""
    if not (users.exists() or seats.exists()):
        return
    users = Path(os.path.realpath(users))
    seats = Path(os.path.realpath(job.store)) / seats.relative_to(job.store)
    with opened(seats, rows.schema, within=Path(os.path.realpath(job.store))) as seat:
        if seat.is_blank() and not users.exists():
            return
        with opened(users, rows.schema) as user:
            was_blank = user.is_blank()
            user.make_like(seat, is_trusted=False)
            seat.make_like(user, is_trusted=True)
            if not (user.has_conversations() and seat.has_conversations()):
                return
            ledger = Path(f"{job.store}.{zlib.crc32(os.fsencode(f'{users} {seats}')):08x}.rows")
            if was_blank:
                ledger.unlink(missing_ok=True)
            work = _Work(job, rows, (user, seat), ledger)
            work.run()
            if rows.afterwards:
                rows.afterwards(user.connection, seat.connection)
    if work.failures:
        raise sqlite3.IntegrityError("; ".join(work.failures[:3]))


class _Work:
    def __init__(self, job: Carry, rows: Rows, sides: tuple[Tables, Tables], ledger: Path) -> None:
        self._job, self._rows, self._sides, self._ledger = job, rows, sides, ledger
        self._stamp = sides[_SEAT].stamp()
        self._saved = ledger.read_text() if ledger.exists() else ""
        stamp, pairs = json.loads(self._saved or "[0, []]")
        # What a new database lacks was not deleted from it.
        self._pairs = {pair[0][_USER]: _Pair(*pair) for pair in pairs} if stamp == self._stamp else {}
        self.failures: list[str] = []

    def run(self) -> None:
        # Outward first: that is where two sides are merged, and the result then comes in.
        for source, target in ((_SEAT, _USER), (_USER, _SEAT)):
            due = list(self._due(source, target))
            for start in range(0, len(due), _BATCH):
                with self._sides[source].transaction("DEFERRED"), self._sides[target].transaction("IMMEDIATE"):
                    done = [self._attempt(source, target, *each) for each in due[start : start + _BATCH]]
                    self._save()  # the keys of new copies, so that a kill cannot lead to a second copy
                for key, pair in filter(None, done):
                    self._pairs.pop(key, None)
                    self._pairs.update({key: pair} if pair else {})
                self._save()

    def _due(self, source: int, target: int) -> Iterator[tuple[str, _Pair | None]]:
        """The source's keys of the conversations that are new, changed or deleted there."""
        ours = self._sides[source].heads(self._job.is_ours)
        paired = {pair.keys[source]: pair for pair in self._pairs.values()}
        for key, pair in paired.items():
            if key not in ours or ours[key].born != pair.born:
                yield key, pair
        for key, head in ours.items():
            known = paired[key] if key in paired and paired[key].born == head.born else None
            if not (known and known.marks and known.marks[source] == head.mark):
                yield key, known

    def _attempt(self, source: int, target: int, key: str, pair: _Pair | None) -> tuple[str, _Pair | None] | None:
        try:
            with self._sides[target].savepoint():
                return self._carry(source, target, key, pair)
        except (sqlite3.IntegrityError, ValueError, LookupError, TypeError, AttributeError) as error:
            self.failures.append(f"conversation {key!r} does not fit ({error})")
            return None

    def _head(self, side: int, key: str, born: str | None = None) -> Head | None:
        head = self._sides[side].head(key)
        return head if head and self._job.is_ours(head.directory) and born in (None, head.born) else None

    def _carry(self, source: int, target: int, key: str, pair: _Pair | None) -> tuple[str, _Pair | None] | None:
        """Returns the user's key, and what the ledger is to say of it once this is committed."""
        origin, destination = self._sides[source], self._sides[target]
        head = self._head(source, key, pair.born if pair else None)
        if not head:
            return self._carry_deletion(source, target, pair) if pair else None
        place = pair.keys[target] if pair else key
        there = self._head(target, place, head.born)
        if not pair and any(each.keys[target] == place and each.born == head.born for each in self._pairs.values()):
            there = None  # another conversation, begun in the same second
        if pair and pair.marks and not there and pair.marks[source] == head.mark:
            return None
        if not there:
            place = self._free_key(target, key)
        conversation, current = origin.read(key), destination.read(place) if there else None
        conversation = destination.fitted(conversation, place, lambda other: self._translated(other, source, target))
        is_merged = bool(there) and not (pair and pair.marks and there and pair.marks[target] == there.mark)
        if is_merged and target == _SEAT:
            return None  # a running seat has just gone on with it; the next carry merges the two
        change = self._rows.outward if target == _USER else self._rows.inward
        wanted = change(self._job, conversation, current, destination.connection)
        if not wanted:
            return None
        destination.write(place, destination.merged(wanted, current) if current and is_merged else wanted, current)
        written = destination.head(place)
        keys, marks = [key, place], [head.mark, written.mark if written and not is_merged else ""]
        if source == _SEAT:
            keys, marks = keys[::-1], marks[::-1]
        if not there:
            self._pairs.pop(pair.keys[_USER] if pair else keys[_USER], None)
            self._pairs[keys[_USER]] = _Pair(keys, head.born, None)
        return keys[_USER], _Pair(keys, head.born, marks)

    def _carry_deletion(self, source: int, target: int, pair: _Pair) -> tuple[str, None] | None:
        """One that went on after it was deleted on the other side stays, and is then carried as a new one."""
        if self._pairs.get(pair.keys[_USER]) != pair:
            return None
        moved = self._sides[source].head(pair.keys[source])
        if moved and moved.born == pair.born and source == _SEAT:
            return None  # its worktree is gone, or the seat has named another directory
        there = self._head(target, pair.keys[target], pair.born)
        if there and pair.marks and pair.marks[target] == there.mark:
            self._sides[target].delete(pair.keys[target])
        return pair.keys[_USER], None

    def _free_key(self, side: int, key: str) -> str:
        taken = {pair.keys[side] for pair in self._pairs.values() if pair.marks} if self._rows.next_key else ()
        while self._sides[side].is_taken(key) or key in taken:
            if not self._rows.next_key:
                raise sqlite3.IntegrityError("another one has its id")
            key = self._rows.next_key(key)
        return key

    def _translated(self, key: object, source: int, target: int) -> str | None:
        """The target's key for another conversation of this repository."""
        return next((pair.keys[target] for pair in self._pairs.values() if pair.keys[source] == key), None)

    def _save(self) -> None:
        text = json.dumps([self._stamp, list(self._pairs.values())])
        if text == self._saved:
            return
        draft = self._ledger.with_suffix(".draft")
        try:
            with draft.open("w") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._ledger)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
        self._saved = text
