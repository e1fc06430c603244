"""How a child stands, from the records of its turns."""

from typing import TYPE_CHECKING, TypedDict

from supervisor.base.live_record import grants_missed
from supervisor.base.record_lookup import read_record
from supervisor.base.seat_record import new_record
from supervisor.dispatch.child_files import Child, ChildFolder

if TYPE_CHECKING:
    from policies.audit import ChangeCounts
    from supervisor.base.seat_record import SeatRecord, State


class Outcome(TypedDict):
    """What `wait --json` prints. Time, tokens and dollars are those of all turns, and the rest is of the last."""

    id: str
    name: str
    worktree: str
    branch: str
    agent: str
    role: str | None
    state: "State"
    cause: str | None
    exit_code: int | None
    signal: int | None
    report: str | None
    denied: list[str]
    not_granted: dict[str, str]
    changes: "ChangeCounts | None"
    turns: int
    ended: float | None
    """Seconds since 1970. None until nothing more is to come."""
    seconds: float
    tokens: dict[str, int] | None
    dollars: float | None


def turns_of(state: str, child: Child) -> "list[SeatRecord]":
    return [record for launch_id in child["launch_ids"] if (record := read_record(state, launch_id))]


def outcome_of(state: str, child_id: str) -> Outcome:
    folder = ChildFolder(state, child_id)
    has_runner = folder.has_runner()  # asked first, so that what is read next is final if there is none
    child = folder.load()
    turns = turns_of(state, child)
    last = turns[-1] if turns else _forgotten(child)
    is_over = last["is_settled"] and not has_runner
    counted = [each for each in turns if each["tokens"]]
    tokens: dict[str, int] = {}
    for each in counted:
        for kind, count in (each["tokens"] or {}).items():
            tokens[kind] = tokens.get(kind, 0) + int(str(count))
    prices = [each["dollars"] for each in counted]
    return {
        "id": child["id"],
        "name": child["name"],
        "worktree": child["worktree"],
        "branch": child["branch"],
        "agent": child["agent"],
        "role": child["role"],
        "state": "working" if last["ended"] and not is_over else last["state"],
        "cause": last["cause"],
        "exit_code": last["exit_code"],
        "signal": last["signal"],
        "report": last["report"],
        "denied": last["denied"],
        "not_granted": last["not_granted"] or grants_missed(state, last["launch_id"]),
        "changes": last["changes"],
        "turns": len(child["launch_ids"]),
        "ended": last["ended"] if is_over else None,
        "seconds": round(sum(each["ended"] - each["began"] for each in turns if each["ended"] and each["pid"]), 1),
        "tokens": tokens or None,
        "dollars": None if not prices or None in prices else sum(filter(None, prices)),
    }


def _forgotten(child: Child) -> "SeatRecord":
    record = new_record(child["id"], child["worktree"], "")
    record["state"], record["cause"], record["is_settled"] = "failed", "its record is gone", True
    record["ended"] = child["dispatched_ns"] / 1e9
    return record
