"""Stopping a seat that has no runner: one that was launched by hand, or a child whose runner was killed."""

import contextlib
import signal
import time

import psutil

from supervisor.base.record_lookup import read_record
from supervisor.base.seat_record import mark
from supervisor.dispatch.turn import GRACE_SECONDS, STOPPED

_POLL_SECONDS = 0.02


def stop_seat(state: str, launch_id: str) -> None:
    """Return once it has ended and its keeper has cleaned up."""
    record = read_record(state, launch_id)
    process = None
    if record and record["pid"] and record["ended"] is None:
        with contextlib.suppress(psutil.Error):
            found = psutil.Process(record["pid"])
            # A process that took its PID later is not the seat.
            process = found if found.create_time() <= record["began"] + 1 else None
    if process:
        mark(state, launch_id, "stopped", STOPPED)
        _signal(process, signal.SIGTERM, signal.SIGCONT)
    deadline = time.monotonic() + GRACE_SECONDS
    while (record := read_record(state, launch_id)) and not record["is_settled"]:
        if process and time.monotonic() > deadline:
            _signal(process, signal.SIGKILL)
        time.sleep(_POLL_SECONDS)


def _signal(process: psutil.Process, *numbers: int) -> None:
    with contextlib.suppress(psutil.Error):
        for number in numbers:
            process.send_signal(number)
