"""A seat's lasting record: what it is doing, how it ended, and what it reported and cost. No seat can read one.

Whoever answers for a seat's end holds its record: its keeper, and what runs a dispatched child. A record that is not
settled and that nobody holds has lost them. `record_lookup` reads records with that in mind.
"""

import os
import time

from supervisor.base.channel import decode, encode
from supervisor.base.locks import Lock, take_lock
from supervisor.base.system import replace_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal, TypedDict

    from policies.audit import ChangeCounts

    Turn = Literal["working", "waiting", "idle"]
    Mark = Literal["failed", "stopped", "over-limit"]
    State = Literal["queued", "done"] | Turn | Mark

    class Tokens(TypedDict):
        input: int
        """Less those that were read from or written to the provider's cache."""
        output: int
        cache_read: int
        cache_write: int

    class SeatRecord(TypedDict):
        """Times are seconds since 1970. `report`, `activity`, `error` and `denied` are the seat's own words."""

        launch_id: str
        parent_id: str | None
        name: str | None
        """A dispatched child's."""
        role: str | None
        harness: str | None
        workspace: str
        repository: str
        """The same for all worktrees of a repository."""
        pid: int | None
        """None until the seat has started."""
        began: float
        ended: float | None
        state: State
        """It follows from the other fields, at each change."""
        cause: str | None
        """Why it ended, unless it simply succeeded."""
        mark: Mark | None
        exit_code: int | None
        signal: int | None
        awaits_runner: bool
        """It is a child's, whose runner has not yet told how it ended."""
        is_settled: bool
        """All the work after its end is done, so the record is whole."""
        turn: Turn | None
        """What the harness last published. None if it has published nothing."""
        last_activity: float | None
        activity: str | None
        error: str | None
        """What ended the harness's last turn, if that failed."""
        report: str | None
        conversation: str | None
        """The harness's own id for it."""
        claims: list[str]
        """What it has taken for its own among that which its harness publishes: see `activity.neighbours`."""
        denied: list[str]
        not_granted: dict[str, str]
        """The grants that it had asked for and not got when it ended, each with the reason."""
        changes: ChangeCounts | None
        models: list[str]
        tokens: Tokens | None
        dollars: float | None
        """None if it is unknown, as it is when any model that was used has no price."""


SUFFIX = ".json"
HUNG_UP = "its terminal was closed (SIGHUP)"
_RUNNER_LOST = "its runner was killed, which closed its terminal"
_HOLD_PATIENCE_SECONDS = 5
# A harness that catches one of these ends with 128 plus its number, as a shell does.
_STOPS = {1: HUNG_UP, 2: "it was interrupted (SIGINT)", 15: "it was told to end (SIGTERM)"}


def records_folder(state: str) -> str:
    return f"{state}/secrets/records"


def record_path(state: str, launch_id: str, suffix: str = SUFFIX) -> str:
    return f"{records_folder(state)}/{launch_id}{suffix}"


def new_record(launch_id: str, workspace: str, repository: str) -> "SeatRecord":
    return {
        "launch_id": launch_id,
        "parent_id": None,
        "name": None,
        "role": None,
        "harness": None,
        "workspace": workspace,
        "repository": repository,
        "pid": None,
        "began": time.time(),
        "ended": None,
        "state": "queued",
        "cause": None,
        "mark": None,
        "exit_code": None,
        "signal": None,
        "awaits_runner": False,
        "is_settled": False,
        "turn": None,
        "last_activity": None,
        "activity": None,
        "error": None,
        "report": None,
        "conversation": None,
        "claims": [],
        "denied": [],
        "not_granted": {},
        "changes": None,
        "models": [],
        "tokens": None,
        "dollars": None,
    }


def stored_record(state: str, launch_id: str) -> "SeatRecord | None":
    """The record as it was last written. None if it is missing, damaged or hidden."""
    try:
        with open(record_path(state, launch_id), "rb") as file:
            stored = decode(file.read())
        record: SeatRecord = new_record(launch_id, stored["workspace"], stored["repository"]) | stored
    except (OSError, EOFError, LookupError, TypeError):
        return None
    return record


class ChangedRecord:
    """`with ChangedRecord(state, launch_id) as record` stores what the block changes. Writers take turns."""

    def __init__(self, state: str, launch_id: str) -> None:
        self._state, self._launch_id = state, launch_id
        self._lock = Lock(record_path(state, launch_id))

    def __enter__(self) -> "SeatRecord":
        os.makedirs(records_folder(self._state), 0o700, exist_ok=True)
        self._lock.__enter__()
        self._record = stored_record(self._state, self._launch_id) or new_record(self._launch_id, "", "")
        return self._record

    def __exit__(self, error: object, *_: object) -> None:
        try:
            if error is None:
                self._record["state"], self._record["cause"] = judged(self._record)
                replace_file(record_path(self._state, self._launch_id), encode(self._record), 0o600)
        finally:
            self._lock.release()


def mark(state: str, launch_id: str, outcome: "Mark", cause: str) -> bool:
    """Say why a seat is about to be ended. False if it has ended or was marked already: the first cause stands."""
    with ChangedRecord(state, launch_id) as record:
        if is_first := record["mark"] is None and record["ended"] is None:
            record["mark"], record["cause"] = outcome, cause
    return is_first


def note_end(record: "SeatRecord", status: int | None) -> None:
    """`status` is an exit code, or a signal's number with a minus, or None if it is unknown."""
    record["ended"] = record["ended"] or time.time()
    if status is not None:
        record["exit_code"], record["signal"] = (status, None) if status >= 0 else (None, -status)


def judged(record: "SeatRecord") -> "tuple[State, str | None]":
    """The state and the cause that follow from a record's facts."""
    code, number = record["exit_code"], record["signal"]
    if record["mark"]:
        return record["mark"], record["cause"]
    if record["ended"] is None:
        # A child has its task from the start, so a harness that has done nothing yet is still starting.
        is_starting = record["name"] and record["turn"] == "idle" and not record["activity"]
        return "queued" if record["pid"] is None else "working" if is_starting else record["turn"] or "working", None
    if stop := _STOPS.get(number or (code or 0) - 128):
        return "stopped", stop
    if number:
        return "failed", f"it was killed by signal {number}"
    if code or record["error"]:  # some harnesses exit with 0 when the model cannot be reached
        return "failed", ": ".join(filter(None, (f"exit {code}" if code else "", record["error"])))
    if code is None and record["turn"] in ("working", "waiting"):
        return "failed", "it ended in the middle of a turn, and the system did not tell its exit status"
    return "done", None


def hold_record(state: str, launch_id: str) -> int:
    """Answer for a seat's end, for as long as the returned descriptor is open in any process."""
    os.makedirs(records_folder(state), 0o700, exist_ok=True)
    held = os.open(record_path(state, launch_id, ".held"), os.O_RDWR | os.O_CREAT, 0o600)
    take_lock(held, shared=True, patience=_HOLD_PATIENCE_SECONDS)
    return held


def is_held(state: str, launch_id: str) -> bool:
    try:
        with open(record_path(state, launch_id, ".held"), "r+b") as file:
            return not take_lock(file.fileno())
    except OSError:
        return False


def let_go(state: str, launch_id: str, held: int) -> None:
    """Close what `hold_record` returned. The last holder of an ended seat's record settles it."""
    with ChangedRecord(state, launch_id) as record:
        os.close(held)
        record["is_settled"] = record["ended"] is not None and not is_held(state, launch_id)
        if record["is_settled"] and record["awaits_runner"] and (not record["mark"] or record["cause"] == HUNG_UP):
            record["mark"], record["cause"] = "failed", _RUNNER_LOST
    if record["is_settled"]:
        os.unlink(record_path(state, launch_id, ".held"))
