"""Work that is done for a seat, in a copy of that seat's own sandbox with one worktree added.

Nothing is planned afresh, so no file that the seat has changed since its launch has a say in the reach.
"""

import marshal
import os
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from policies.sandbox.reach import Reach
from supervisor.base import environment, plans
from supervisor.dispatch import calls
from supervisor.handoff.attempt import Attempt
from supervisor.sandbox.entry import sandbox_for

if TYPE_CHECKING:
    from supervisor.base.plans import Spec
    from supervisor.base.seat_state import SeatState
    from supervisor.dispatch.calls import Call


def writable_by(seat: "SeatState") -> list[Path]:
    reach = seat["plan"]["reach"]
    assert reach, "only a sandboxed seat asks its keeper"
    return Reach.from_data(reach).paths("write")


def confined(seat: "SeatState", worktree: Path, call: "Call") -> "Call":
    """`call`, to be made with the seat's reach and environment, and `worktree` writable."""
    return __name__, _enter_and_call.__name__, (seat, str(worktree), call)


def _enter_and_call(seat: "SeatState", worktree: str, call: "Call") -> NoReturn:
    kept, spec = seat["plan"]["keeper"], seat["plan"]["sandbox"]
    assert kept and kept["as_parent"] and spec
    os.chdir(kept["as_parent"]["workspace"])
    order = calls.nameless(marshal.dumps(call), f"{environment.state_of(seat['env'])}/dispatch")
    program, *args = calls.command_for(order)

    errand = _Errand(seat, program, args, _widened(spec, writable_by(seat), Path(worktree)))
    errand.start_sandbox((program, ""))
    errand.confine()
    errand.keeper = None  # its keeper holds the protections, but this is no launch, so it gets no exit record
    path, argv, env = errand.final_command()
    env.pop(environment.KEEPER, None)
    os.set_inheritable(order.fileno(), True)
    os.execve(path, argv, env)


class _Errand(Attempt):
    def __init__(self, seat: "SeatState", program: str, args: list[str], spec: "Spec") -> None:
        self._plan: plans.Plan = {**seat["plan"], "binary": program, "args": (), "steps": {}, "sandbox": spec}
        super().__init__({"form": "converge", "command": program}, args, seat["env"])

    def obtain_plan(self) -> None:
        self.adopt(self._plan)


def _widened(spec: "Spec", writable: list[Path], worktree: Path) -> "Spec":
    """The seat can put a link in the way of any path beneath a writable one, so none of those is opened by name."""
    added = [str(worktree)] if set(worktree.parents).isdisjoint(writable) else []
    return sandbox_for(spec).widened(spec, [str(path) for path in writable], added)
