"""The checkpoints that a keeper takes before its seat has ended."""

import os
import time

from policies.errors import Failure, cause_of
from supervisor.base.cpython import signal
from supervisor.checkpoints import history

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.plans import Plan
    from supervisor.base.seat_state import SeatState

# Long enough for the harness to have started.
_COPY_DELAY_SECONDS = 1


class PeriodicCheckpoints:
    """Each is taken by a new Python, so that the keeper stays small and goes on with its own work."""

    def __init__(self, seat: "SeatState") -> None:
        self._seat, self._child = seat, 0
        self._interval = history.interval_in(seat["env"].get(history.INTERVAL_VARIABLE)) or history.INTERVAL_SECONDS
        self._due: float | None = None

    def seconds_left(self) -> float:
        return self._interval if self._due is None else max(0, self._due - time.monotonic())

    def start_if_due(self) -> None:
        if not (plan := self._seat["plan"]["checkpoints"]):
            return
        if self._due is None:
            self._due = time.monotonic() + self._interval
            if os.listdir(f"{plan['store']}/linked"):
                self._due = time.monotonic() + _COPY_DELAY_SECONDS
        is_due = not self.seconds_left()
        if is_due:
            self._due = time.monotonic() + self._interval
        if not self._is_at_work() and is_due:
            self._child = history.start_upkeep(history.history_path(plan["store"], self._seat["launch_id"]))

    def _is_at_work(self) -> bool:
        child, self._child = self._child, 0
        if child:
            ended, status = os.waitpid(child, os.WNOHANG)
            self._child = 0 if ended else child
            if ended and status:
                raise Failure("a checkpoint failed; check the free space of the home's disk")
        return bool(self._child)

    def stop(self) -> None:
        if self._is_at_work():
            os.kill(self._child, signal.SIGKILL)
            os.waitpid(self._child, 0)


def take_for_nested(plan: "Plan", launch_id: str, pid: int) -> None:
    """Take the first checkpoint of a seat whose hand-off runs inside a sandbox. This process holds its history."""
    if not (checkpoints := plan["checkpoints"]):
        return
    from supervisor.checkpoints.taking import take, words_for

    step = plan["steps"]["checkpoint"]
    try:
        history.begin(checkpoints, launch_id, pid)
        plan["notices"] += words_for(take(checkpoints, launch_id, "launch"), checkpoints["workspace"])
        step["outcome"] = "ok"
    except (OSError, Failure) as error:
        step["outcome"], step["reason"] = "refused" if step["class"] == "refuse" else "warned", cause_of(error)
        plan["notices"].append(f"warning: checkpoint did not load: {step['reason']}")
