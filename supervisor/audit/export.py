"""Sending a collector the records that it has not yet acknowledged."""

import contextlib
import hashlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from opentelemetry.sdk.logs import ReadableLogRecord

from policies.errors import Failure
from policies.formats.documents import Model
from policies.world import World
from supervisor.audit.collector import Collector, Endpoint
from supervisor.audit.logs import Cursor, Log, logs
from supervisor.audit.reader import EVERYTHING, DamagedLines, read
from supervisor.base.locks import Lock
from supervisor.base.terminal import say
from supervisor.storage.atomic import make_private_directory, replace_entry

_BATCH_RECORDS = 512
_BATCH_BYTES = 512 << 10  # nginx refuses more than 1 MB by default
# A last line without its end may still be being written, but not for this long.
_STILL_WRITING_SECONDS = 60


class _Progress(Model):
    endpoint: str
    days: dict[str, Cursor]
    """One for each file, because an earlier day's file can still grow."""


@dataclass
class ExportResult:
    endpoint: str
    sent: int = 0
    rejected: int = 0


def export(world: World, endpoint: Endpoint, damage: DamagedLines) -> ExportResult:
    outcome = ExportResult(str(endpoint))
    name = hashlib.sha256(endpoint.url.encode(errors="surrogateescape")).hexdigest()[:24]
    place = make_private_directory(world.state / "exports") / f"{name}.json"
    with Lock(place.with_suffix(".lock")), contextlib.closing(Collector(endpoint)) as collector:
        present, stored = logs(world), _load(place)
        days = {log.day: stored[log.day] for log in present if log.day in stored}
        for log in present:
            cursor = days.get(log.day, Cursor())
            if log.day in days and not log.continues(cursor):
                say(f"warning: {log.path} was rewritten since it was exported, so all of it is sent again")
                cursor = Cursor()
            cursor = Cursor(cursor.offset, cursor.line)
            for batch in _batches(log, cursor, collector, damage):
                reached = log.marked(cursor)
                try:
                    rejected, why = collector.send(batch) if batch else (0, "")
                except Failure as failure:
                    done = f"{outcome.sent} records were sent, and the next export resumes there"
                    raise Failure(f"cannot export to {endpoint}: {failure}; {done}") from None
                if rejected:
                    # OTLP forbids sending such a batch again, and does not say which records they were.
                    end = f"{log.path}:{cursor.line}"
                    say(f"{endpoint} rejected {rejected} of the {len(batch)} records up to {end}: {why}")
                outcome.sent += len(batch) - rejected
                outcome.rejected += rejected
                days[log.day] = reached
                progress = _Progress(endpoint=str(endpoint), days=days)
                replace_entry(place, progress.model_dump_json().encode(), 0o600, durable=True)
    return outcome


def _batches(log: Log, cursor: Cursor, collector: Collector, damage: DamagedLines) -> Iterator[list[ReadableLogRecord]]:
    """Read in batches, leaving `cursor` just past each. The last is empty if only damaged lines were left."""
    batch, start = [], cursor.offset
    for entry in read(log, cursor, EVERYTHING, damage, growing=time.time() - log.modified < _STILL_WRITING_SECONDS):
        try:
            batch.append(collector.encode(entry))
        except (ValueError, RecursionError):
            damage.note(log, cursor.line)
        if len(batch) >= _BATCH_RECORDS or cursor.offset - start >= _BATCH_BYTES:
            yield batch
            batch, start = [], cursor.offset
    if cursor.offset > start:
        yield batch


def _load(place: Path) -> dict[str, Cursor]:
    try:
        return _Progress.model_validate_json(place.read_bytes()).days
    except FileNotFoundError:
        return {}
    except ValueError:
        raise Failure(
            f"{place} is damaged, so it is unknown what was sent; remove it to send everything again"
        ) from None
