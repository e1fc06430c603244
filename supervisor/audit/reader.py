"""Reading records: filtered, one at a time, and past damaged lines."""

import json
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import reduce

from pydantic import ConfigDict, TypeAdapter

from policies.audit import AuditRecord, LaunchRecord, Outline, timestamp_of
from policies.world import World
from supervisor.audit.logs import Cursor, Log, logs
from supervisor.base.terminal import say

RecordLine = tuple[Outline, bytes]
"""A record's outline, and its line for `full_record`."""

RECORD_START = b'{"v":1,"event":"'
_STEPS = b',"steps":['
_POLL_SECONDS = 0.2
# On a file server, a file's time comes from another clock than its records' times.
_CLOCK_SLACK_SECONDS = 3600
MOST_NAMED = 20
_OUTLINES = TypeAdapter(Outline)
_RECORDS: TypeAdapter[AuditRecord] = TypeAdapter(AuditRecord, config=ConfigDict(defer_build=True))


class DamagedLines:
    """Names damaged lines on stderr, the first few of them, and counts them all."""

    def __init__(self, tell: Callable[[str], object] = say) -> None:
        self.count = 0
        self._tell = tell

    def note(self, log: Log, line: int) -> None:
        self.count += 1
        if self.count <= MOST_NAMED:
            self._tell(f"warning: {log.path}:{line}: skipped a damaged record")
        elif self.count == MOST_NAMED + 1:
            self._tell("warning: more records are damaged; `audit summary` counts them")


@dataclass(frozen=True)
class Filter:
    """Every part that is given must match. `since` is included and `until` is not."""

    roles: tuple[str, ...] = ()
    events: tuple[str, ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    degraded: bool = False
    id_prefix: str = ""

    def may_be_in(self, log: Log) -> bool:
        if self.until and log.day > timestamp_of(self.until):
            return False
        if not self.since or log.day >= timestamp_of(self.since)[:10]:
            return True
        return log.modified >= self.since.timestamp() - _CLOCK_SLACK_SECONDS

    def prefilter(self) -> Callable[[bytes], bool] | None:
        """A test that rules out most other records without parsing them, for lines as `audit_log` spells them."""
        tests: list[Callable[[bytes], bool]] = []
        if self.events:
            starts = tuple(RECORD_START + _spelled(event) + b'"' for event in self.events)
            tests.append(lambda line: line.startswith(starts))
        if self.id_prefix:
            prefix = b'"launch_id":"' + _spelled(self.id_prefix)
            tests.append(lambda line: line.find(prefix, 0, 100 + len(prefix)) > 0)
        if self.degraded:
            tests.append(lambda line: b'"degraded":["' in line)
        if self.roles:
            names = tuple(_spelled(role) + b'"' for role in self.roles)
            tests.append(lambda line: line.startswith(names, line.find(b'"role":"') + 8))
        return reduce(_both, tests) if tests else None

    def test(self) -> Callable[[Outline], bool]:
        roles, events, degraded, prefix = self.roles, self.events, self.degraded, self.id_prefix
        since, until = timestamp_of(self.since) if self.since else "", timestamp_of(self.until) if self.until else "~"
        return lambda outline: (
            since <= outline["timestamp"] < until
            and (not roles or outline["role"] in roles)
            and (not events or outline["event"] in events)
            and (not degraded or bool(outline.get("degraded")))
            and (not prefix or outline["launch_id"].startswith(prefix))
        )


EVERYTHING = Filter()


def records(world: World, wanted: Filter, damage: DamagedLines, *, skip_steps: bool = False) -> Iterator[RecordLine]:
    """The matching records, oldest first. See `read` for `skip_steps`."""
    for log in filter(wanted.may_be_in, logs(world)):
        yield from read(log, Cursor(), wanted, damage, skip_steps=skip_steps)


def latest(world: World, wanted: Filter, damage: DamagedLines, count: int) -> list[RecordLine]:
    """The last `count` matching records, oldest first. Older days are not opened."""
    return _latest(logs(world), {}, wanted, damage, count, growing=False)


def follow(world: World, wanted: Filter, damage: DamagedLines, count: int | None) -> Iterator[RecordLine]:
    """The last `count` matching records (None for all), then each new one."""
    cursors: dict[str, Cursor] = {}
    if count is not None:
        present = logs(world)
        yield from _latest(present, cursors, wanted, damage, count, growing=True)
        for log in present:
            # Lines are counted only if an old file grows.
            cursors.setdefault(log.day, Cursor(log.size, -1))
    while True:
        present = logs(world)
        cursors = {log.day: cursors.get(log.day, Cursor()) for log in present}
        for log in filter(wanted.may_be_in, present):
            if log.size < cursors[log.day].offset:
                cursors[log.day] = Cursor()
            cursor = cursors[log.day]
            if cursor.line < 0 and log.size > cursor.offset:
                cursor.line = sum(1 for _ in Log(log.path, cursor.offset, 0).lines(Cursor()))
            yield from read(log, cursor, wanted, damage, growing=True)
        time.sleep(_POLL_SECONDS)


def _latest(
    present: list[Log], cursors: dict[str, Cursor], wanted: Filter, damage: DamagedLines, count: int, *, growing: bool
) -> list[RecordLine]:
    found: list[RecordLine] = []
    for log in filter(wanted.may_be_in, reversed(present)):
        if len(found) >= count:
            break
        cursor = cursors[log.day] = Cursor()
        found[:0] = deque(read(log, cursor, wanted, damage, growing=growing), count - len(found))
    return found


def read(
    log: Log, cursor: Cursor, wanted: Filter, damage: DamagedLines, *, skip_steps: bool = False, growing: bool = False
) -> Iterator[RecordLine]:
    """The matching records after `cursor`. `skip_steps` leaves a launch's steps, most of its bytes, unparsed."""
    parse = _OUTLINES.validator.validate_json
    prefilter, matches = wanted.prefilter(), None if wanted == EVERYTHING else wanted.test()
    for line in log.lines(cursor, growing=growing):
        text = line
        # Take the short cuts only on one complete record. A crash leaves a cut line, then zeros or the next record.
        if (prefilter or skip_steps) and line.rfind(RECORD_START) == 0 and line[-2:] == b"}\n" and 0 not in line:
            if prefilter and not prefilter(line):
                continue
            if skip_steps and line[-4:] == b"}]}\n" and (steps := line.find(_STEPS)) > 0:
                text = line[:steps] + b"}"
        try:
            outline = parse(text)
        except ValueError:
            if not (entry := _parse_leniently(line, log, cursor, damage)):
                continue
            outline, line = entry
        if not matches or matches(outline):
            yield outline, line


def _parse_leniently(line: bytes, log: Log, cursor: Cursor, damage: DamagedLines) -> RecordLine | None:
    """Parse a line with a BOM or a name that is not UTF-8. Of a damaged line, keep a record that follows the cut."""
    if not line.strip():
        return None
    if entry := _parsed(line.removeprefix(b"\xef\xbb\xbf")):
        return entry
    damage.note(log, cursor.line)
    return _parsed(line[start:]) if (start := line.rfind(RECORD_START)) > 0 else None


def _parsed(line: bytes) -> RecordLine | None:
    try:
        return _OUTLINES.validate_python(json.loads(line.decode())), line
    except (ValueError, RecursionError):
        return None


def full_record(line: bytes) -> AuditRecord | None:
    """A line's record with every field; None if it breaks the schema. Fields of a newer version are left out."""
    try:
        return _RECORDS.validate_python(json.loads(line))
    except (ValueError, RecursionError):
        return None


def launch_in(line: bytes) -> LaunchRecord | None:
    """A line's whole record, if it is of a launch or a refusal."""
    record = full_record(line)
    return record if record and (record["event"] == "launch" or record["event"] == "refused") else None


def _both(first: Callable[[bytes], bool], second: Callable[[bytes], bool]) -> Callable[[bytes], bool]:
    return lambda line: first(line) and second(line)


def _spelled(text: str) -> bytes:
    return json.dumps(text)[1:-1].encode()
