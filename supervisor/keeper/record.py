"""A keeper's part in its seat's lasting record: the beginning, the end and the settling."""

import os

from supervisor.base.environment import LAUNCH_ID, state_of
from supervisor.base.seat_record import ChangedRecord, hold_record, let_go, mark, note_end, stored_record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from policies.audit import ExitBody
    from supervisor.base.seat_record import Mark, SeatRecord
    from supervisor.base.seat_state import SeatState


class KeptRecord:
    """An MCP server's keeper has no record, and neither has a launch that was given up."""

    def __init__(self, seat: "SeatState") -> None:
        self._seat = seat
        self._state, self._launch_id = state_of(seat["env"]), seat["launch_id"]
        self._held: int | None = None

    def begin(self) -> None:
        """A dispatch may have made the record already."""
        seat, planned, keeper = self._seat, self._seat["plan"]["record"], self._seat["plan"]["keeper"]
        if self._held is not None or "serves" in seat or not keeper:
            return
        self._held = hold_record(self._state, self._launch_id)
        with ChangedRecord(self._state, self._launch_id) as record:
            record["role"], record["harness"] = planned["role"], planned["harness"] or record["harness"]
            record["workspace"], record["repository"] = planned["workspace"], keeper["repository"]
            record["parent_id"] = record["parent_id"] or seat["env"].get(LAUNCH_ID)
            record["pid"], record["began"] = seat["pid"], seat["began_ns"] / 1e9

    def now(self) -> "SeatRecord | None":
        return stored_record(self._state, self._launch_id)

    def mark(self, outcome: "Mark", cause: str) -> None:
        if self._held is not None:
            mark(self._state, self._launch_id, outcome, cause)

    def end(self, wait_status: int | None) -> None:
        if self._held is not None:
            with ChangedRecord(self._state, self._launch_id) as record:
                note_end(record, None if wait_status is None else os.waitstatus_to_exitcode(wait_status))

    def complete(self, ending: "ExitBody") -> None:
        """Add what the steps after the exit have found."""
        if self._held is not None:
            with ChangedRecord(self._state, self._launch_id) as record:
                note_end(record, -ending["signal"] if ending["signal"] else ending["exit_code"])
                record["changes"] = ending.get("changes")

    def let_go(self) -> None:
        held, self._held = self._held, None
        if held is not None:
            let_go(self._state, self._launch_id, held)
