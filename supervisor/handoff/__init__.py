"""The entry point, and the only code that starts a harness.

    argv -> invocation -> stored plan still true? --yes--> sequence: audit, card, pause, exec
                                   | no                       ^
                                   +--> planner (a child) ----+

Everything here imports built-in modules only: `re`, `json` and `typing` each cost as much as starting Python.
"""

import gc
import sys

from policies.errors import Failure, cause_of
from supervisor.base import invocation, plans, system, terminal
from supervisor.base.cpython import signal
from supervisor.handoff import sequence


def main(program: str, argv: list[str], upkeep: tuple[str, ...] | None = None) -> None:
    """Run a command line. A wrapper from `shim` also gives the harness's upkeep words."""
    gc.disable()  # nothing here makes cycles, and collecting during imports costs a tenth of a cold start
    system.widen_thread_stacks()
    sequence.hear_from_children()
    try:
        argv = invocation.with_verb(argv) if program == "acompose" else argv
        parsed = invocation.parse(argv)
        if parsed:
            # Ctrl-C then ends a launch by the signal, as a shell expects, and with no traceback.
            if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
            sequence.start(*parsed, upkeep)
        if plans.is_remembered(argv) and plans.repeat_answer(argv):
            return
        from supervisor.cli import instant

        if not instant.answer(argv):
            from supervisor.cli.root import run_verb

            run_verb(program, argv)
    except Failure as failure:
        terminal.say(cause_of(failure))
        sys.exit(failure.exit_status)
