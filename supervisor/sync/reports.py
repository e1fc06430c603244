"""Sending the audit records that a server has not yet acknowledged. It knows a repeat by its `uid`."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from pydantic import TypeAdapter

from policies.membership import read_membership, team_folder
from policies.world import World
from supervisor.audit.logs import Cursor, Log, logs, rotated_logs
from supervisor.audit.reader import DamagedLines, Filter, read
from supervisor.sync.protocol import MAX_BODY_BYTES, MOST_RECORDS, Reported
from supervisor.sync.reportable import reportable

_BATCH_BYTES = MAX_BODY_BYTES // 3
Progress = dict[str, Cursor]
"""One for each file's name, because an earlier day's can still grow."""
_PROGRESS = TypeAdapter(Progress)


def load_progress(text: bytes | str) -> Progress:
    """Without it everything is sent again, which does no harm."""
    try:
        return _PROGRESS.validate_json(text)
    except ValueError:
        return {}


def progress_path(folder: Path, machine: str) -> Path:
    return folder / f"reported-{machine}.json"


def send_records(
    world: World,
    since: datetime | None,
    progress: Progress,
    send: Callable[[list[Reported]], object],
    keep: Callable[[str], object],
) -> Iterator[int]:
    """Send one batch for each step, and give `keep` the progress once it is acknowledged. Yields each one's size."""
    wanted = Filter(since=since)
    present = list(filter(wanted.may_be_in, (*rotated_logs(world), *logs(world))))
    files = {log.path.name: _cursor_in(log, progress) for log in present}
    for log in present:
        cursor = replace(files[log.path.name])
        for batch in _batches(log, cursor, wanted):
            files[log.path.name] = log.marked(cursor)
            if batch:
                send(batch)
            keep(_PROGRESS.dump_json(files).decode())
            yield len(batch)


def unsent_logs(world: World) -> list[Path]:
    """The files that hold a record which this machine still owes its team's server."""
    if not ((membership := read_membership(world)) and membership.reports_since):
        return []
    progress = load_progress(world.read(progress_path(team_folder(world), membership.machine)) or b"")
    wanted = Filter(since=datetime.fromisoformat(membership.reports_since))
    present = filter(wanted.may_be_in, logs(world))
    return [log.path for log in present if any(_batches(log, _cursor_in(log, progress), wanted))]


def _cursor_in(log: Log, progress: Progress) -> Cursor:
    """A file that was renamed, cut or replaced is sent from its start."""
    stored = progress.get(log.path.name)
    return stored if stored and log.continues(stored) else Cursor()


def _batches(log: Log, cursor: Cursor, wanted: Filter) -> Iterator[list[Reported]]:
    """Read in batches, leaving `cursor` just past each."""
    batch: list[Reported] = []
    size, start = 0, cursor.offset
    for _, line in read(log, cursor, wanted, DamagedLines(lambda _: None), growing=True):
        record = reportable(json.loads(line))
        # A record that no request can hold would keep back all that follow it.
        if record and (length := len(json.dumps(record))) < _BATCH_BYTES:
            batch.append(Reported(uid=hashlib.sha256(line.strip()).hexdigest()[:24], record=dict(record)))
            size += length
        if len(batch) >= MOST_RECORDS or size >= _BATCH_BYTES:
            yield batch
            batch, size, start = [], 0, cursor.offset
    if cursor.offset > start:
        yield batch
