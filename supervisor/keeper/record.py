"""A keeper's part in its seat's lasting record: the beginning, the activity, the end and the settling."""

import os
import time

from harness_adapters import PUBLISHING
from policies import IS_MACOS
from supervisor.base.environment import LAUNCH_ID, for_seat, state_of
from supervisor.base.live_record import grants_missed
from supervisor.base.seat_record import HUNG_UP, ChangedRecord, hold_record, let_go, mark, note_end, stored_record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from policies.audit import ExitBody
    from supervisor.activity.watch import ActivityWatch, Followed
    from supervisor.base.seat_record import Mark, SeatRecord
    from supervisor.base.seat_state import SeatState

# A seat that ends later than this was meant to outlive its terminal.
_HANG_UP_SECONDS = 5


class KeptRecord:
    """An MCP server's keeper has no record, and neither has a launch that was given up."""

    def __init__(self, seat: "SeatState") -> None:
        self._seat = seat
        self._state, self._launch_id = state_of(seat["env"]), seat["launch_id"]
        self._held: int | None = None
        self.watch: ActivityWatch | None = None
        self.terminal = -1
        """The seat's, while the loop is to wait for it to be closed."""
        self._hung_up_at: float | None = None

    def begin(self) -> None:
        """A dispatch may have made the record already."""
        seat, planned, keeper = self._seat, self._seat["plan"]["record"], self._seat["plan"]["keeper"]
        if self._held is not None or "serves" in seat or not keeper:
            return
        self._held = hold_record(self._state, self._launch_id)
        with ChangedRecord(self._state, self._launch_id) as record:
            record["role"], record["harness"] = planned["role"], record["harness"] or planned["harness"]
            record["workspace"], record["repository"] = planned["workspace"], keeper["repository"]
            record["parent_id"] = record["parent_id"] or seat["env"].get(LAUNCH_ID)
            record["pid"], record["began"] = seat["pid"], seat["began_ns"] / 1e9
        if planned["harness"] in PUBLISHING:
            from supervisor.activity.watch import ActivityWatch
            from supervisor.dispatch.calls import command_for

            self.watch = ActivityWatch(self._followed(), command_for(0))

    def _followed(self) -> "Followed":
        seat, reach = self._seat, self._seat["plan"]["reach"]
        rules = reach["rules"] if reach else [{"path": "/", "access": "write"}]
        return {
            "state": self._state,
            "launch_id": self._launch_id,
            "harness": seat["plan"]["record"]["harness"] or "",
            "env": for_seat(seat["env"], seat["plan"], self._launch_id),
            "cwd": seat["cwd"],
            "pid": seat["pid"],
            "began": seat["began_ns"] / 1e9,
            "places": {
                rule["path"]: rule.get("source", rule["path"]) if rule["access"] == "write" else None for rule in rules
            },
        }

    def watch_terminal(self, terminal: int) -> None:
        """Some harnesses exit with 0 when their terminal is closed. macOS cannot poll one."""
        self.terminal = terminal if not IS_MACOS and terminal != -1 and os.isatty(terminal) else -1

    def note_hang_up(self) -> None:
        self.terminal, self._hung_up_at = -1, time.monotonic()

    def now(self) -> "SeatRecord | None":
        return stored_record(self._state, self._launch_id)

    def mark(self, outcome: "Mark", cause: str) -> None:
        if self._held is not None:
            mark(self._state, self._launch_id, outcome, cause)

    def end(self, wait_status: int | None) -> None:
        if self._hung_up_at and time.monotonic() - self._hung_up_at < _HANG_UP_SECONDS:
            self.mark("stopped", HUNG_UP)
        if self._held is not None:
            with ChangedRecord(self._state, self._launch_id) as record:
                note_end(record, None if wait_status is None else os.waitstatus_to_exitcode(wait_status))
                record["not_granted"] = grants_missed(self._state, self._launch_id)
        if self.watch:
            self.watch.begin_last_read()

    def complete(self, ending: "ExitBody") -> None:
        """Add what the steps after the exit have found, and give `ending` the cost."""
        if self._held is not None:
            with ChangedRecord(self._state, self._launch_id) as record:
                note_end(record, -ending["signal"] if ending["signal"] else ending["exit_code"])
                record["changes"] = ending.get("changes")
        if self.watch:
            self.watch.finish()
            if (whole := self.now()) and whole["dollars"] is not None:
                ending["dollars"] = whole["dollars"]

    def let_go(self) -> None:
        held, self._held = self._held, None
        if held is not None:
            let_go(self._state, self._launch_id, held)
