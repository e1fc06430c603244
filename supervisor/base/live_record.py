"""The two files that say how a running seat's reach has changed. Only its keeper's service writes them.

The record is the keeper's own, and no seat can read it. The summary is for `ps`, `whoami` and the status line.
"""

from supervisor.base.channel import decode, encode
from supervisor.base.environment import state_of
from supervisor.base.keeper_client import control_path, summary_path
from supervisor.base.system import replace_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypedDict

    from supervisor.base.messages import SeatLabel
    from supervisor.base.plans import Spec
    from supervisor.base.seat_state import SeatState

    class GrantRequest(TypedDict):
        why: str
        """The seat's own words."""
        asked_at: float
        real_path: str | None
        """Where a path led when the seat asked. The answer holds for that place only."""
        uncovers: str
        """Why that place is hidden, if it is."""
        obstacle: str
        """What the user has to do besides saying yes, if anything."""
        needs_launch: bool
        is_automatic: bool

    class Changed(TypedDict):
        """The first three replace the same parts of the seat's plan."""

        reach: dict[str, Any]
        terms: dict[str, Any]
        sandbox: Spec
        ever_writable: list[str]
        emptied: list[str]
        """Directories that a revocation has covered with an empty one."""
        made: list[str]
        """What was made in the seat's private directories to mount on, in that order."""

    class LiveRecord(TypedDict):
        changed: Changed | None
        requests: dict[str, GrantRequest]
        refusals: dict[str, str]
        """Why each grant that was asked for or held is neither waiting nor held now."""

    class LiveSummary(TypedDict):
        sandbox: dict[str, Any]
        """The fields of the audit's `SandboxRecord` that a grant can change."""
        waiting: list[str]
        refusals: dict[str, str]
        troubles: list[str]


REVOKED = "the user revoked it"


def read_live_record(state: str, launch_id: str) -> "LiveRecord":
    """A record that is there and cannot be read raises: without it, a revoked grant would hold again."""
    record: LiveRecord | None = _read(control_path(state, launch_id, "live"))
    return record or {"changed": None, "requests": {}, "refusals": {}}


def write_live_record(state: str, launch_id: str, record: "LiveRecord") -> None:
    replace_file(control_path(state, launch_id, "live"), encode(record), 0o600)


def read_summary(state: str, launch_id: str) -> "LiveSummary | None":
    """None for a seat that has asked for nothing and was given nothing."""
    try:
        summary: LiveSummary | None = _read(summary_path(state, launch_id))
    except (OSError, EOFError):
        return None
    return summary


def grants_held(state: str, seat: "SeatLabel") -> list[str]:
    summary = read_summary(state, seat["launch_id"])
    return list(summary["sandbox"]["grants"] if summary else seat["grants"])


def grants_missed(state: str, launch_id: str) -> dict[str, str]:
    """What a running seat has asked for and not been given, each with the reason."""
    if not (summary := read_summary(state, launch_id)):
        return {}
    refused = {grant: reason for grant, reason in summary["refusals"].items() if reason != REVOKED}
    return refused | dict.fromkeys(summary["waiting"], "it was not answered")


def write_summary(state: str, launch_id: str, summary: "LiveSummary") -> None:
    replace_file(summary_path(state, launch_id), encode(summary), 0o600)


def with_changes(seat: "SeatState", changed: "Changed | None") -> "SeatState":
    """The seat as if it had been launched with the grants that it holds now."""
    plan = seat["plan"].copy()
    if changed and (keeper := plan["keeper"]) and (parent := keeper["as_parent"]):
        plan["reach"], plan["sandbox"] = changed["reach"], changed["sandbox"]
        plan["keeper"] = {**keeper, "as_parent": {**parent, "terms": changed["terms"]}}
    return {**seat, "plan": plan}


def as_it_stands(seat: "SeatState") -> "SeatState":
    return with_changes(seat, read_live_record(state_of(seat["env"]), seat["launch_id"])["changed"])


def _read(path: str) -> "Any":
    try:
        with open(path, "rb") as file:
            return decode(file.read())
    except FileNotFoundError:
        return None
