"""Work that is done for a seat, in a copy of that seat's own sandbox with one worktree added.

Nothing is planned afresh, so no file that the seat has changed since its launch has a say in the reach.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from policies.sandbox.reach import Reach
from supervisor.base import channel, environment, stand_ins
from supervisor.base.system import reap
from supervisor.dispatch import calls
from supervisor.keeper.startup import new_seat, start_keeper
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
    return calls.to(_enter_and_call, seat=seat, worktree=str(worktree), call=call)


def _enter_and_call(seat: "SeatState", worktree: str, call: "Call") -> NoReturn:
    plan, launch_id = seat["plan"], os.urandom(8).hex()
    assert plan["reach"] and plan["sandbox"]
    os.chdir(plan["reach"]["workspace"])
    message = calls.nameless(channel.frame(call), f"{environment.state_of(seat['env'])}/dispatch")
    command = calls.command_for(message.fileno())

    plan["sandbox"] = spec = _widened(plan["sandbox"], writable_by(seat), Path(worktree))
    sandbox = sandbox_for(spec)(spec)
    sandbox.prepare(environment.seat_directory(seat["env"], launch_id))
    # A keeper of its own holds the protections. It is never told of a launch, so it writes no exit record.
    own = new_seat(seat["invocation"], [], seat["env"], plan, launch_id, token=os.urandom(16).hex())
    if access := seat.get("token_access"):
        own["token_access"] = access
    keeper, keepers_parent = start_keeper(own, sandbox)
    channel.tell(keeper, {"kind": "entered"}, sandbox.enter())
    reap(keepers_parent)
    env = environment.for_seat(seat["env"], plan, launch_id)
    if access:
        env |= stand_ins.variables_for(seat["env"], plan["reach"], access)
    os.set_inheritable(message.fileno(), True)
    os.execve(*sandbox.command(command[0], command, env), env)


def _widened(spec: "Spec", writable: list[Path], worktree: Path) -> "Spec":
    """The seat can put a link in the way of any path beneath a writable one, so none of those is opened by name."""
    added = [str(worktree)] if set(worktree.parents).isdisjoint(writable) else []
    return sandbox_for(spec).widened(spec, [str(path) for path in writable], added)
