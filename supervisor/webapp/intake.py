"""Storing the records that machines report. Each also updates its seat's row and the charts' sums, so no page reads
more than one seat's records.
"""

import json
import re
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from datetime import datetime
from typing import NamedTuple

from policies.audit import AuditRecord
from supervisor.sync.protocol import CheckIn, Reported
from supervisor.sync.reportable import reportable
from supervisor.webapp.accounts import User
from supervisor.webapp.database import Database
from supervisor.webapp.machines import note_contact
from supervisor.webapp.seat_problems import BITS, counts_in, dollars_in, problems_in
from supervisor.webapp.tallies import Tallies

_MOST_REASONS, _LONGEST_REASON = 5, 300
_HAS_AN_OWNER = "SELECT 1 FROM seats INDEXED BY seats_by_launch WHERE launch_id = ? AND user IS NOT NULL"
_COLUMNS = "started, ended, parent_id, name, role, harness, workspace, dollars, problems, reasons"


class _Arrival(NamedTuple):
    uid: str
    time: float
    record: AuditRecord
    packed: bytes


@dataclass
class _SeatRow:
    started: float
    ended: float | None = None
    parent_id: str | None = None
    name: str | None = None
    role: str | None = None
    harness: str | None = None
    workspace: str | None = None
    dollars: float | None = None
    problems: int = 0
    reasons: str = "{}"

    def take(self, record: AuditRecord, when: float) -> None:
        """Records may come in any order, and a seat's first ones may never come."""
        self.started, self.role = min(self.started, when), self.role or record["role"]
        if record["event"] == "launch" or record["event"] == "refused":
            self.harness, self.workspace = record["harness"], record["workspace"]
            self.parent_id = self.parent_id or record["parent_id"]
            self.ended = when if record["event"] == "refused" else self.ended
        elif record["event"] == "dispatch":
            self.name, self.parent_id = record["name"], self.parent_id or record["parent_id"]
            self.harness, self.workspace = self.harness or record["agent"], self.workspace or record["worktree"]
        elif record["event"] == "exit":
            self.ended, self.harness, self.dollars = when, self.harness or record["harness"], dollars_in(record)
        for problem, reason in problems_in(record):
            self.problems |= BITS[problem]
            reasons = json.loads(self.reasons)
            known = [*reasons.get(problem, ()), reason[:_LONGEST_REASON]]
            self.reasons = json.dumps({**reasons, problem: list(dict.fromkeys(known))[:_MOST_REASONS]})


def take_report(
    database: Database, owner: User | None, said: CheckIn, records: Sequence[Reported], oldest: float
) -> int:
    """Store all or nothing, and return how many records were new.

    One that is invalid, or from before `oldest`, is passed over: to refuse it would hold back all that follow.
    """
    by_launch: dict[str, list[_Arrival]] = defaultdict(list)
    for arrival in _arrivals(records, oldest):
        by_launch[arrival.record["launch_id"]].append(arrival)
    tallies, stored = Tallies(owner), 0
    with database.transaction():
        machine = note_contact(database, owner, said)
        for launch_id, arrivals in by_launch.items():
            # The server's own account may have sent it as a member, before it left or reports were turned off.
            if owner is None and database.run(_HAS_AN_OWNER, launch_id):
                continue
            stored += _store(database, owner, machine, launch_id, arrivals, tallies)
        tallies.store(database)
    return stored


def _arrivals(records: Sequence[Reported], oldest: float) -> Iterator[_Arrival]:
    for each in records:
        record = reportable(each.record)
        if record and re.fullmatch(r"[\w-]{1,64}", record["launch_id"], re.ASCII):
            moment = datetime.fromisoformat(record["timestamp"])
            if moment.tzinfo and 1970 < moment.year < 9999 and moment.timestamp() >= oldest:
                yield _Arrival(each.uid, moment.timestamp(), record, zlib.compress(json.dumps(record).encode(), 1))


def _store(
    database: Database, owner: User | None, machine: int, launch_id: str, arrivals: list[_Arrival], tallies: Tallies
) -> int:
    now, stored = time.time(), 0  # a clock that is ahead must not keep a seat on top, or past the retention
    found = database.run(f"SELECT id, {_COLUMNS} FROM seats WHERE launch_id = ? AND machine = ?", launch_id, machine)
    if found:
        seat, row = found[0][0], _SeatRow(*found[0][1:])
    else:
        row = _SeatRow(min(now, arrivals[0].time))
        statement = "INSERT INTO seats (machine, user, launch_id, started) VALUES (?, ?, ?, ?)"
        seat = database.insert(statement, machine, owner and owner.id, launch_id, row.started)
    for uid, when, record, packed in arrivals:
        values = (seat, when, uid, record["event"], packed)
        if database.insert("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?)", *values):
            stored += 1
            row.take(record, min(now, when))
            for kind, name, amount in counts_in(record):
                tallies.add(kind, name, amount, min(now, when))
    if stored:
        database.run(f"UPDATE seats SET ({_COLUMNS}) = ({', '.join('?' * 10)}) WHERE id = ?", *astuple(row), seat)
    return stored
