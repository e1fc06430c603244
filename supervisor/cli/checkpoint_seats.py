"""Finding the seat that `changes` or `undo` means."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from policies.audit import timestamp_of
from policies.errors import Failure, UsageError
from policies.world import World, abbreviate, workspace_of
from supervisor.audit.reader import DamagedLines, Filter, full_record, records
from supervisor.audit.wording import SHORT_ID, duration
from supervisor.base.environment import KEEPER, LAUNCH_ID
from supervisor.base.safe_paths import is_within
from supervisor.checkpoints.history import REMOVAL, History, histories_in
from supervisor.checkpoints.overlap import has_changed, is_alive, seats_beside
from supervisor.checkpoints.retention import KEPT_DAYS, stores_in

if TYPE_CHECKING:
    from supervisor.checkpoints.history import Checkpoint

_KEEPER_SECONDS = 120
_OFFERED = 5
_SEARCHED = 20


def all_seats(world: World) -> list[History]:
    """Oldest first."""
    if world.variable(LAUNCH_ID) or world.variable(KEEPER):
        raise Failure("a seat can neither read nor restore checkpoints; run this in a terminal outside it")
    seats = [each for store in stores_in(str(world.state)) for each in histories_in(store)]
    return sorted(seats, key=lambda each: each.checkpoints[0]["time_ns"])


def seats_here(world: World, seats: list[History]) -> list[History]:
    """Those of the innermost workspace around the working directory. It is found without `.git`, which may be gone."""
    around = {each.plan["workspace"] for each in seats if is_within(str(world.cwd), each.plan["workspace"])}
    own = str(workspace_of(world))
    workspace = own if own in around else max(around, key=len, default=None)
    return [each for each in seats if each.plan["workspace"] == workspace]


def choose(world: World, name: str | None) -> tuple[History, list[History]]:
    """The seat, once its keeper has finished, and the others that changed its workspace while it ran."""
    seats = all_seats(world)
    here = seats_here(world, seats)
    if name is not None:
        seat = _named(world, seats, here, name)
    elif here:
        seat = here[-1]
    else:
        offer = f"; name one of {_offer(world, seats)}" if seats else f"; they are kept for {KEPT_DAYS} days"
        raise Failure(f"no seat has checkpoints of {abbreviate(world, world.cwd)}{offer}")
    seat = _once_recorded(seat)
    beside = seats_beside(seat, seats)
    if beside and name is None:
        raise UsageError(f"several seats worked here at once; name one of {_offer(world, [*beside, seat])}")
    return seat, beside


def _named(world: World, seats: list[History], here: list[History], name: str) -> History:
    """A child's name comes first, since one such as `add` could also start an id."""
    dispatched = [full_record(line) for _, line in records(world, Filter(events=("dispatch",)), DamagedLines())]
    worktrees = {
        each["worktree"] for each in dispatched if each and each["event"] == "dispatch" and each["name"] == name
    }
    children = [each for each in seats if each.plan["workspace"] in worktrees and each.plan["harness"] != REMOVAL]
    near = [each for each in children if here and each.plan["store"] == here[-1].plan["store"]] or children
    fitting = list({each.plan["workspace"]: each for each in near}.values())
    fitting = fitting or [each for each in seats if name and each.launch_id.startswith(name.lower())]
    if len(fitting) > 1:
        raise UsageError(f"{name!r} fits several seats; name one of {_offer(world, fitting)}")
    if not fitting:
        hint = (
            "undo takes paths after --" if (world.cwd / name).exists() else "acompose undo --list shows those that have"
        )
        raise Failure(f"no seat {name!r} has checkpoints; {hint}")
    return fitting[0]


def _once_recorded(seat: History) -> History:
    """A keeper takes the last checkpoint and writes the exit record a moment after the seat has ended."""
    deadline = time.monotonic() + _KEEPER_SECONDS
    while seat.is_held and not is_alive(seat.pid) and time.monotonic() < deadline:
        time.sleep(0.02)
        seat = History(seat.path)
    return seat


def in_same_workspace(world: World, seat: History) -> list[History]:
    """Oldest first, and with this seat among them."""
    return [each for each in all_seats(world) if each.plan["workspace"] == seat.plan["workspace"]]


def earlier_hint(world: World, seat: History) -> list[str]:
    """If this seat changed nothing, the user may be looking for an earlier one."""
    here = in_same_workspace(world, seat)
    if has_changed(seat) or here[-1].path != seat.path:
        return []
    earlier = next(filter(has_changed, reversed(here[-_SEARCHED:])), None)
    return [f"The last seat that changed anything here is {_offer(world, [earlier])}."] if earlier else []


def set_aside_by(world: World, seat: History) -> list[str]:
    """Git settings and hooks that never reached the workspace, so that only its exit record has them."""
    if not seat.exit:
        return []
    ended = datetime.fromtimestamp(seat.exit["time_ns"] / 1e9, UTC)
    found = records(world, Filter(events=("exit",), since=ended, id_prefix=seat.launch_id), DamagedLines())
    record = next((full_record(line) for _, line in found), None)
    return record.get("awaiting_trust", []) if record and record["event"] == "exit" else []


def _offer(world: World, seats: list[History]) -> str:
    def one(seat: History) -> str:
        where = abbreviate(world, Path(seat.plan["workspace"]))
        return f"{short(seat)} ({seat.plan['role']} in {where}, {ago(seat.checkpoints[0])})"

    return ", ".join(map(one, reversed(seats[-_OFFERED:])))


def short(seat: History) -> str:
    return seat.launch_id[:SHORT_ID]


def ago(checkpoint: "Checkpoint") -> str:
    return f"{duration(max(0, time.time_ns() - checkpoint['time_ns']) / 1e9)} ago"


def title(world: World, seat: History) -> str:
    where = abbreviate(world, Path(seat.plan["workspace"]))
    state = f"ended {ago(seat.exit)}" if seat.exit else "still running" if seat.is_running else "ended"
    if seat.plan["harness"] == REMOVAL:
        return f"Removal {short(seat)} of the worktree {where}, {state}"
    return f"Seat {short(seat)}, {seat.plan['role']} on {seat.plan['harness']} in {where}, {state}"


def checkpoint_data(checkpoint: "Checkpoint") -> dict[str, Any]:
    taken = datetime.fromtimestamp(checkpoint["time_ns"] / 1e9, UTC)
    return {"number": checkpoint["number"], "kind": checkpoint["kind"], "time": timestamp_of(taken)}


def seat_data(seat: History) -> dict[str, Any]:
    plan = seat.plan
    described = {"role": plan["role"], "harness": plan["harness"], "workspace": plan["workspace"]}
    return {"launch_id": seat.launch_id, **described, "running": seat.is_running}


def checkpoint_named(seat: History, name: str) -> "Checkpoint":
    """By its number, or the last of a kind."""
    fitting = [each for each in seat.checkpoints if name.lower() in (str(each["number"]), each["kind"])]
    if not fitting:
        raise UsageError(f"seat {short(seat)} has no checkpoint {name!r}; see acompose undo {short(seat)} --list")
    return fitting[-1]
