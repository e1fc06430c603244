"""The planner's process. It is a child, so that its threads, descriptors and signal handlers cannot reach a harness.

This module imports only built-ins: the libraries load after the fork.
"""

import marshal
import os
import sys

from policies.errors import Failure, cause_of
from supervisor.base.plans import load_libraries_path
from supervisor.base.system import reap
from supervisor.base.terminal import say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.invocation import Invocation
    from supervisor.base.plans import Plan


def fresh_plan(
    invocation: "Invocation", args: list[str], env: dict[str, str], launch_id: str, failed: dict[str, str]
) -> "Plan":
    """Plan in a child. One that sends no plan has said all there is to say, and its exit status is ours."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        status = 1
        try:
            os.close(reader)
            load_libraries_path()
            from supervisor.planner.planning import make_plan

            data = marshal.dumps(make_plan(invocation, args, env, launch_id, failed))  # type: ignore[arg-type]
            with open(writer, "wb") as parent:
                parent.write(data)
            status = 0
        except (Failure, OSError, EOFError) as error:
            say(cause_of(error))
            status = error.exit_status if isinstance(error, Failure) else 1
        except BaseException:
            import traceback

            traceback.print_exc()
        finally:
            os._exit(status)  # a step that timed out may still hold a thread
    os.close(writer)
    with open(reader, "rb") as pipe:
        data = pipe.read()
    status = reap(child)
    if status < 0:
        raise Failure(f"planning was killed by signal {-status}; try again")
    plan: Plan | None = marshal.loads(data) if status == 0 else None
    if plan is None:
        sys.exit(status)
    return plan
