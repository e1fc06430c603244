"""A seat's last checkpoint."""

import os

from supervisor.checkpoints.history import History, append, histories_in, history_path, start_upkeep
from supervisor.checkpoints.store import Store
from supervisor.checkpoints.taking import scan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from policies.audit import ChangeCounts
    from supervisor.base.plans import CheckpointPlan
    from supervisor.checkpoints.summary import ChangeSummary

_NO_CHANGES: "ChangeCounts" = {
    "added": 0,
    "modified": 0,
    "deleted": 0,
    "commits": 0,
    "refs_moved": 0,
    "refs_deleted": 0,
    "repositories_deleted": 0,
    "runs_later": 0,
}


def at_exit(
    plan: "CheckpointPlan", launch_id: str, env: dict[str, str], ended_ns: int
) -> "tuple[ChangeCounts | None, ChangeSummary | None]":
    """There are no counts if the seat has no first checkpoint, and no summary unless it changed something."""
    path = history_path(plan["store"], launch_id)
    if not os.path.exists(path) or not (checkpoints := History(path).checkpoints):
        return None, None
    with Store(plan["store"]) as store:
        listing = scan(store, plan, "exit")[0]
        # If the next seat is already at work, its first checkpoint is what this one left.
        recent = histories_in(store.path, since_ns=ended_ns)
        firsts = [each.checkpoints[0] for each in recent if each.plan["workspace"] == plan["workspace"]]
        listing = next((each["listing"] for each in firsts if each["time_ns"] > ended_ns), listing)
        append(path, "exit", listing, time_ns=ended_ns)
        summary = None
        if listing != checkpoints[0]["listing"]:
            from supervisor.checkpoints.summary import summary_of

            summary = summary_of(store, History(path), listing, env)
    if os.listdir(store.linked):  # the line at exit must not wait for the copies
        start_upkeep(path)
    return summary.counts if summary else _NO_CHANGES, summary


def ran_beside(plan: "CheckpointPlan", launch_id: str) -> list[str]:
    """The launch ids of the seats whose changes may be counted among this one's."""
    from supervisor.checkpoints.overlap import seats_beside

    seat = History(history_path(plan["store"], launch_id))
    return [each.launch_id for each in seats_beside(seat, histories_in(plan["store"]))]
