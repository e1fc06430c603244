"""The seats that worked in one workspace at the same time. Checkpoints cannot tell their changes apart."""

import contextlib
from typing import TYPE_CHECKING

from supervisor.base.safe_paths import is_within
from supervisor.checkpoints.history import History
from supervisor.checkpoints.store import Store
from supervisor.checkpoints.trees import CheckpointTree, differences

if TYPE_CHECKING:
    from supervisor.checkpoints.history import Checkpoint


def seats_beside(seat: History, seats: list[History]) -> list[History]:
    """Those of `seats` that may have changed its workspace while it ran."""
    others = [each for each in seats if each.path != seat.path and each.plan["workspace"] == seat.plan["workspace"]]
    return [each for each in others if _overlap(each, seat) and has_changed(each)]


def is_alive(pid: int) -> bool:
    import psutil  # a seat that ran alone ends without it

    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def _span(seat: History) -> tuple[float, float]:
    own = [each["time_ns"] for each in seat.checkpoints if "undo" not in each["kind"]]
    return own[0], float("inf") if seat.is_running and is_alive(seat.pid) else own[-1]


def _overlap(first: History, second: History) -> bool:
    (began, ended), (other_began, other_ended) = _span(first), _span(second)
    return began < other_ended and other_began < ended


def has_changed(seat: History) -> bool:
    """Whether it changed anything, or still can."""
    return seat.is_running or changed_between(seat, seat.checkpoints[0], seat.exit or seat.checkpoints[-1]) > 0


def changed_between(seat: History, first: "Checkpoint", second: "Checkpoint") -> int:
    """How many paths differ. Of git's own files only its refs count."""
    store = Store(seat.plan["store"])
    paths = differences(CheckpointTree(store, first["listing"]), CheckpointTree(store, second["listing"]))
    git = seat.plan["git"]
    return sum(not (git and is_within(path, git)) or is_within(path, f"{git}/refs") for path in paths)
