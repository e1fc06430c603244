"""Which launch records may still have a process, remembered so that the log is read only once.

A seat that has ended never runs again, so the index holds how far each file was read and the few launches that
were running then. It is a cache: without it, or with a damaged one, the answer is the same.
"""

import contextlib
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil

from policies.audit import AuditRecord, LaunchRecord
from policies.formats.documents import Model
from policies.world import World
from supervisor.audit.logs import Cursor, Log, logs
from supervisor.audit.reader import RECORD_START, DamagedLines, Filter, full_record, read
from supervisor.base import system
from supervisor.storage.atomic import replace_entry

_PID = re.compile(rb'"pid": ?([0-9]+)')
_MAX_INDEX_BYTES = 16 << 20


class _Day(Model):
    cursor: Cursor
    running: list[int]
    """Where the records of running seats begin."""


class _Index(Model):
    pid_namespace: str
    days: dict[str, _Day]


class _Found(NamedTuple):
    launch: LaunchRecord
    day: str
    offset: int


def running_launches(world: World, is_running: Callable[[LaunchRecord], bool]) -> list[LaunchRecord]:
    """The last launch of each process that `is_running` accepts."""
    # List the files before the pids, so that no listed record is of a process that started too late to be seen.
    present = logs(world)
    pids = {b"%d" % pid for pid in psutil.pids()}
    places = _places(world)
    stored = _load(places)
    cursors: dict[str, Cursor] = {}
    running: dict[int, _Found] = {}

    def consider(log: Log, offset: int) -> None:
        if not (record := _record_at(log, offset)):
            return
        known = running.get(record["pid"])
        if record["event"] == "launch" and is_running(record):
            if not known or known.launch["timestamp"] <= record["timestamp"]:
                running[record["pid"]] = _Found(record, log.day, offset)
        elif record["event"] == "exit" and known and known.launch["launch_id"] == record["launch_id"]:
            del running[record["pid"]]

    for log in present:
        day = stored.get(log.day)
        if not day or not log.continues(day.cursor):
            day = _Day(cursor=Cursor(), running=[])
        for offset in day.running:
            consider(log, offset)
        cursor = Cursor(day.cursor.offset, day.cursor.line)
        for line in log.lines(cursor, growing=True):
            # The last record of the line, in case it was appended to a cut one.
            if (pid := _PID.search(line, line.rfind(RECORD_START))) and pid[1] in pids:
                consider(log, cursor.offset - len(line))
        cursors[log.day] = day.cursor if cursor.offset == day.cursor.offset > 0 else log.marked(cursor)

    days = {day: _Day(cursor=cursor, running=[]) for day, cursor in cursors.items()}
    for found in running.values():
        days[found.day].running.append(found.offset)
    if days != stored:
        _store(places[0], _Index(pid_namespace=_pid_namespace(), days=days))
    return [found.launch for found in running.values()]


def _record_at(log: Log, offset: int) -> AuditRecord | None:
    one_line = Log(log.path, offset + 1, log.modified)
    found = read(one_line, Cursor(offset), Filter(events=("launch", "exit")), DamagedLines(lambda _: None))
    return next((full_record(line) for _, line in found), None)


def _places(world: World) -> list[Path]:
    """Where the index is kept, then where else one may be. In a sandbox the state is read-only."""
    name = system.digest(os.fsencode(f"{os.uname().nodename}\0{os.getuid()}\0{world.state}"))
    shared = world.state / "running" / f"{name}.json"
    try:
        # Under Landlock, access(2) says yes to what a write is refused.
        shared.parent.mkdir(0o700, exist_ok=True)
        tempfile.TemporaryFile(dir=shared.parent).close()
    except OSError:
        return [Path(world.variable("TMPDIR") or "/tmp", f"agent-compose-running-{name}.json"), shared]
    return [shared]


def _load(places: list[Path]) -> dict[str, _Day]:
    for place in places:
        with contextlib.suppress(OSError, ValueError):
            if place.lstat().st_uid == os.getuid():
                index = _Index.model_validate_json(system.read_regular(str(place), _MAX_INDEX_BYTES) or b"")
                if index.pid_namespace == _pid_namespace():
                    return index.days
    return {}


def _store(place: Path, index: _Index) -> None:
    with contextlib.suppress(OSError):
        replace_entry(place, index.model_dump_json().encode(), 0o600)


def _pid_namespace() -> str:
    """Name this PID namespace. An index from a container that shares the home saw other processes, and is no use."""
    try:
        return os.readlink("/proc/self/ns/pid")
    except OSError:
        return ""
