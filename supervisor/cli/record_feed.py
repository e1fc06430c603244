"""The records that `ps --watch` shows, read again and again. A settled one is read only once."""

import contextlib
import json
import time
from typing import TYPE_CHECKING, Any

import click

from supervisor.base.record_lookup import read_record, recorded_ids
from supervisor.cli.seat_listing import record_data

if TYPE_CHECKING:
    from supervisor.base.seat_record import SeatRecord

REFRESH_SECONDS = 0.5
_RECENT_SECONDS = 24 * 3600


class RecordFeed:
    """It has the seats that run and those that ended within a day before it began, or else `everything`."""

    def __init__(self, state: str, everything: bool) -> None:
        self._state = state
        self._since = 0 if everything else time.time() - _RECENT_SECONDS
        self._settled: dict[str, SeatRecord | None] = {}

    def records(self) -> "list[SeatRecord]":
        """Oldest first."""
        found = [
            self._settled[each] if each in self._settled else self._read(each) for each in recorded_ids(self._state)
        ]
        return sorted(filter(None, found), key=lambda record: record["began"])

    def _read(self, launch_id: str) -> "SeatRecord | None":
        record = read_record(self._state, launch_id)
        if record and record["is_settled"]:
            record = self._settled[launch_id] = record if (record["ended"] or 0) >= self._since else None
        return record


def print_changes(feed: RecordFeed) -> None:
    """Print each record as a line of JSON, and again whenever it changes."""
    printed: dict[str, Any] = {}
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            for record in feed.records():
                if printed.get(record["launch_id"]) != record:
                    printed[record["launch_id"]] = record
                    click.echo(json.dumps(record_data(record)))
            time.sleep(REFRESH_SECONDS)
