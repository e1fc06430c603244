"""Finding reported seats. Every query here is held to the caller's own, unless the caller is an admin."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal

from policies.audit import AuditRecord, LaunchRecord
from supervisor.webapp.accounts import User
from supervisor.webapp.database import Database
from supervisor.webapp.seat_problems import BITS, Problem

Wanted = Literal["", "problems", "clean", Problem]
CURSOR = r"^([0-9]{1,12}(\.[0-9]{1,20})?_[0-9]{1,18})?$"
_MOST_ANCESTORS, _MOST_SORTED = 8, 10_000
_ID_BETWEEN = "launch_id >= ? AND launch_id < ?"
_SEATS = """
    SELECT seats.id, launch_id, parent_id, machine, machines.name, users.name, seats.name, role, harness, workspace,
        dollars, started, ended, reasons
    FROM seats JOIN machines ON machines.id = machine LEFT JOIN users ON users.id = seats.user
"""


@dataclass(frozen=True)
class ReportedSeat:
    number: int
    launch_id: str
    parent_id: str | None
    machine: int
    machine_name: str
    owner: str | None
    """None for a seat in the server's own audit log."""
    name: str | None
    """A dispatched child's."""
    role: str | None
    harness: str | None
    workspace: str | None
    dollars: float | None
    started: datetime
    ended: datetime | None
    problems: dict[Problem, list[str]]
    """The first few reasons for each."""
    depth: int = 0
    """How many of its ancestors stand above it in this list."""


@dataclass(frozen=True)
class SeatFilter:
    """Every part that is given must match."""

    owner: User | None = None
    machine: int | None = None
    role: str = ""
    harness: str = ""
    outcome: Wanted = ""
    id_prefix: str = ""
    since: float = 0
    before: str = ""
    """Where the last page ended."""


@dataclass(frozen=True)
class SeatPage:
    seats: list[ReportedSeat]
    next: str | None
    """The `before` of the next page, if there is one."""


class ReportedSeats:
    def __init__(self, database: Database, user: User) -> None:
        self._run, self._user = database.run, user

    def page(self, wanted: SeatFilter, limit: int) -> SeatPage:
        """The newest that match, each child beneath its parent."""
        query, values = self.query_for(wanted)
        rows = self._run(query, *values, limit + 1)
        seats = self._where(f"seats.id IN ({', '.join('?' * len(rows[:limit]))})", *(key for key, _ in rows[:limit]))
        last = f"{rows[limit - 1][1]!r}_{rows[limit - 1][0]}" if len(rows) > limit else None
        return SeatPage(in_families(seats), last)

    def query_for(self, wanted: SeatFilter) -> tuple[str, list[object]]:
        """An index holds all that the filters test, so even one that matches nothing reads no seat."""
        parts: list[tuple[str, *tuple[object, ...]]] = [("started >= ?", wanted.since)]
        owners = [*([wanted.owner] if wanted.owner else []), *([] if self._user.admin else [self._user])]
        parts += [("user = ?", owner.id) for owner in owners]
        equal = {"machine": wanted.machine, "role": wanted.role, "harness": wanted.harness}
        parts += [(f"{column} = ?", value) for column, value in equal.items() if value]
        if wanted.outcome in ("problems", "clean"):
            parts.append(("problems = 0" if wanted.outcome == "clean" else "problems > 0",))
        elif wanted.outcome:
            parts.append(("problems & ?", BITS[wanted.outcome]))
        if wanted.before:
            started, _, number = wanted.before.partition("_")
            parts.append(("started <= ? AND (started < ? OR id < ?)", float(started), float(started), int(number)))
        index = "seats_by_machine" if wanted.machine else "seats_by_user" if owners else "seats_by_time"
        if wanted.id_prefix:
            bounds = (wanted.id_prefix, f"{wanted.id_prefix}~")
            parts.append((_ID_BETWEEN, *bounds))
            # To sort all seats that share a short start would take longer than to meet a page of them in time order.
            if not self._run(f"SELECT 1 FROM seats WHERE {_ID_BETWEEN} LIMIT 1 OFFSET {_MOST_SORTED}", *bounds):
                index = "seats_by_launch"
        tests = " AND ".join(part[0] for part in parts)
        query = f"SELECT id, started FROM seats INDEXED BY {index} WHERE {tests} ORDER BY started DESC, id DESC LIMIT ?"
        return query, [value for part in parts for value in part[1:]]

    def with_ancestors(self, seats: list[ReportedSeat]) -> list[ReportedSeat]:
        """Add the parents that a filter or a page's end has left out."""
        known, newest = {(seat.machine, seat.launch_id): seat for seat in seats}, seats
        for _ in range(_MOST_ANCESTORS):
            lacking = {(seat.machine, seat.parent_id) for seat in newest if seat.parent_id} - known.keys()
            newest = [seat for key in lacking for seat in self._where("machine = ? AND launch_id = ?", *key)]
            known |= {(seat.machine, seat.launch_id): seat for seat in newest}
        return in_families(known.values())

    def children_of(self, seat: ReportedSeat, limit: int) -> list[ReportedSeat]:
        children = "SELECT id FROM seats INDEXED BY seats_by_parent WHERE machine = ? AND parent_id = ? LIMIT ?"
        return self._where(f"seats.id IN ({children})", seat.machine, seat.launch_id, limit)

    def launch_of(self, seat: ReportedSeat) -> LaunchRecord | None:
        query = "SELECT body FROM records WHERE seat = ? AND event IN ('launch', 'refused') ORDER BY time LIMIT 1"
        return next((_unpacked(body) for (body,) in self._run(query, seat.number)), None)

    def records_of(self, seat: ReportedSeat, limit: int) -> tuple[list[AuditRecord], int]:
        """The last ones, which hold the exit, oldest first. Also how many there are in all."""
        [(count,)] = self._run("SELECT count(*) FROM records WHERE seat = ?", seat.number)
        rows = self._run("SELECT body FROM records WHERE seat = ? ORDER BY time DESC LIMIT ?", seat.number, limit)
        return [_unpacked(body) for (body,) in reversed(rows)], count

    def _where(self, test: str, *values: object) -> list[ReportedSeat]:
        rows = self._run(f"{_SEATS} WHERE {test} AND (? OR seats.user = ?)", *values, self._user.admin, self._user.id)
        return [_seat(*row) for row in rows]


def _seat(*row: Any) -> ReportedSeat:
    started, ended, reasons = row[-3:]
    values: list[Any] = [*row[:-3], datetime.fromtimestamp(started, UTC), ended and datetime.fromtimestamp(ended, UTC)]
    values.append(json.loads(reasons))
    return ReportedSeat(*values)


def _unpacked(body: bytes) -> Any:
    return json.loads(zlib.decompress(body))


def in_families(seats: Iterable[ReportedSeat]) -> list[ReportedSeat]:
    """Each family stands where its newest member would, with every child beneath its parent."""
    by_key = {(seat.machine, seat.launch_id): seat for seat in sorted(seats, key=lambda s: (s.started, s.number))}
    children: dict[int, list[ReportedSeat]] = defaultdict(list)
    tops: dict[int, ReportedSeat] = {}
    for seat in by_key.values():
        # Only an older seat can be a parent, so that records which name each other make no circle.
        parent = by_key.get((seat.machine, seat.parent_id or ""))
        if parent and parent.number in tops:
            children[parent.number].append(seat)
        tops[seat.number] = tops.get(parent.number, seat) if parent else seat

    def family(top: ReportedSeat) -> Iterator[ReportedSeat]:
        pending = [replace(top, depth=0)]
        while pending:
            yield (seat := pending.pop())
            pending += [replace(child, depth=seat.depth + 1) for child in reversed(children[seat.number])]

    newest_first = {top.number: top for top in reversed(tops.values())}
    return [seat for top in newest_first.values() for seat in family(top)]
