"""Sending the audit records that a server has not yet acknowledged. It knows a repeat by its `uid`."""

import hashlib
import json
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

from pydantic import TypeAdapter

from policies.world import World
from supervisor.audit.logs import Cursor, Log, logs
from supervisor.audit.reader import DamagedLines, Filter, read
from supervisor.sync.protocol import MAX_BODY_BYTES, MOST_RECORDS, Reported
from supervisor.sync.reportable import reportable

_BATCH_BYTES = MAX_BODY_BYTES // 3
Progress = dict[str, Cursor]
"""One for each day's file, because an earlier day's can still grow."""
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
    present = list(filter(wanted.may_be_in, logs(world)))
    days = {log.day: progress[log.day] for log in present if log.day in progress}
    for log in present:
        stored = days.get(log.day)
        cursor = Cursor(stored.offset, stored.line) if stored and log.continues(stored) else Cursor()
        for batch in _batches(log, cursor, wanted):
            days[log.day] = log.marked(cursor)
            if batch:
                send(batch)
            keep(_PROGRESS.dump_json(days).decode())
            yield len(batch)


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
