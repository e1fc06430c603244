"""Reading seats' records as they stand now, and finding the one that a `SEAT` argument means."""

import os
import time

from policies.errors import Failure, UsageError
from supervisor.base.live_record import read_live_record
from supervisor.base.seat_record import SUFFIX, is_held, records_folder, stored_record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.seat_record import SeatRecord

_QUIET_SECONDS = 300
_OFFERED = 5
_LOST = "it ended while its keeper was gone, as after a kill or a restart of the machine"


def read_record(state: str, launch_id: str) -> "SeatRecord | None":
    """The stored record, with what no writer can say: that its holders are gone, or that nothing has happened."""
    record = stored_record(state, launch_id)
    if not record or record["is_settled"]:
        return record
    if not is_held(state, launch_id):
        record = stored_record(state, launch_id) or record  # it may have been settled meanwhile
        if record["ended"] is None and not _still_runs(record):
            record["ended"] = record["last_activity"] or record["began"]
            if not record["mark"]:
                record["state"], record["cause"] = "failed", _LOST
        record["is_settled"] = record["ended"] is not None
    if record["state"] in ("working", "idle") and (asked := _asked_for(state, launch_id)):
        record["state"], record["activity"] = "waiting", f"asks for {', '.join(asked)}"
    elif record["state"] == "working" and record["turn"] and quiet_seconds(record) > _QUIET_SECONDS:
        record["state"], record["activity"] = "idle", f"silent since {record['activity'] or 'its turn began'}"
    return record


def quiet_seconds(record: "SeatRecord") -> float:
    return max(0, time.time() - (record["last_activity"] or record["began"]))


def tokens_in(record: "SeatRecord") -> int:
    tokens = record["tokens"]
    return tokens["input"] + tokens["output"] + tokens["cache_read"] + tokens["cache_write"] if tokens else 0


def _still_runs(record: "SeatRecord") -> bool:
    """A seat without a sandbox outlives its keeper. A process that took its PID later is not the seat."""
    import psutil

    try:
        process = psutil.Process(record["pid"] or -1)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= record["began"] + 1
    except (psutil.Error, ValueError):
        return False


def _asked_for(state: str, launch_id: str) -> list[str]:
    try:
        requests = read_live_record(state, launch_id)["requests"]
    except (OSError, EOFError):
        return []
    return [grant for grant, request in requests.items() if not request["is_automatic"]]


def recorded_ids(state: str) -> list[str]:
    try:
        return [name.removesuffix(SUFFIX) for name in os.listdir(records_folder(state)) if name.endswith(SUFFIX)]
    except OSError:
        return []


def all_records(state: str) -> "list[SeatRecord]":
    """Oldest first."""
    found = filter(None, [read_record(state, launch_id) for launch_id in recorded_ids(state)])
    return sorted(found, key=lambda record: record["began"])


def unsettled_records(state: str) -> "list[SeatRecord]":
    """Those of queued and running seats, and of seats that have only just ended. It reads no others."""
    try:
        held = [name.removesuffix(".held") for name in os.listdir(records_folder(state)) if name.endswith(".held")]
    except OSError:
        return []
    found = filter(None, [read_record(state, launch_id) for launch_id in held])
    return sorted([record for record in found if not record["is_settled"]], key=lambda record: record["began"])


def find_record(state: str, seat: str | None, repository: str | None, parent_id: str | None = None) -> "SeatRecord":
    """The record for a child's name or the start of a launch id. With `parent_id`, only among that seat's children.

    A name comes first, since one such as `add` could also start an id. It means the latest seat of that name, in
    `repository` if there is one there. No `seat` means the only one that runs in `repository`, or else its only one.
    """
    records = [each for each in all_records(state) if parent_id in (None, each["parent_id"])]
    here = [each for each in records if each["repository"] == repository]
    if seat is None:
        fitting = [each for each in here if each["ended"] is None] or here
    else:
        named = [each for each in here if each["name"] == seat] or [each for each in records if each["name"] == seat]
        fitting = list({each["repository"]: each for each in named}.values())
        fitting = fitting or [each for each in records if seat and each["launch_id"].startswith(seat.lower())]
    if len(fitting) > 1:
        offer = ", ".join(map(title_of, reversed(fitting[-_OFFERED:])))
        raise UsageError(f"several seats fit; name one by its id, such as {offer}")
    if not fitting:
        missing = "no seat has run in this repository" if seat is None else f"no seat has the name or id {seat!r}"
        raise Failure(f"{missing}; acompose ps --all lists them")
    return read_record(state, fitting[0]["launch_id"]) or fitting[0]


def title_of(record: "SeatRecord") -> str:
    what = (record["name"] or record["role"], os.path.basename(record["repository"]), record["state"])
    return f"{record['launch_id'][:8]} ({', '.join(filter(None, what))})"
