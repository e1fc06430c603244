"""The life of the hand-off's child, which plans. It never returns into its parent's code."""

import _socket
import marshal
import os

from supervisor.handoff.invocation import Stop
from supervisor.handoff.system import reap
from supervisor.handoff.terminal import say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from supervisor.handoff.invocation import Invocation


def plan_and_exit(
    invocation: "Invocation", args: list[str], env: dict[str, str], failed: dict[str, str], pipe: int
) -> "NoReturn":
    status = 1
    try:
        # Before any library is imported, since both processes have their own to wait for.
        conductor, line = _start_conductor(pipe)
        from policies.errors import Failure, UsageError, cause_of

        try:
            from supervisor.planner.planning import make_plan

            plan = make_plan(invocation, args, env, failed, line)
            reap(conductor)
            with open(pipe, "wb") as parent:
                parent.write(marshal.dumps(plan))  # type: ignore[arg-type]
            status = 0
        except (Failure, OSError, EOFError) as error:
            say(cause_of(error))
            status = 2 if isinstance(error, UsageError) else 1
    except Stop as stop:
        say(stop.message)
    except BaseException:
        import traceback

        traceback.print_exc()
    finally:
        os._exit(status)  # a step that timed out may still hold a thread


def _start_conductor(pipe: int) -> tuple[int, int]:
    ours, theirs = (end.detach() for end in _socket.socketpair())
    conductor = os.fork()
    if conductor == 0:
        try:
            os.close(ours)
            os.close(pipe)
            from supervisor.planner.supervision import conduct

            conduct(theirs)
        finally:
            os._exit(0)  # the planner reports a line that closes early
    os.close(theirs)
    return conductor, ours
