"""The entry point, and the only code that starts a harness.

    argv -> invocation -> stored plan still true? --yes--> sequence: audit, card, pause, exec
                                   | no                       ^
                                   +--> planner (a child) ----+

Everything here imports built-in modules only: `re`, `json` and `typing` each cost as much as starting Python.
"""

import _signal  # type: ignore[import-not-found]
import sys

from supervisor.handoff import invocation, plans, sequence
from supervisor.handoff.terminal import say


def main(program: str, argv: list[str], upkeep: tuple[str, ...] | None = None) -> None:
    """Run a command line. A wrapper from `shim` also gives the harness's upkeep words."""
    try:
        argv = invocation.with_verb(argv) if program == "acompose" else argv
        parsed = invocation.parse(argv)
        if parsed:
            # Ctrl-C then ends a launch by the signal, as a shell expects, and with no traceback.
            if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
                _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
            sequence.start(*parsed, upkeep)
        if plans.is_remembered(argv) and plans.repeat_answer(argv):
            return
        from supervisor.cli.main import run

        run(program, argv)
    except invocation.Stop as stop:
        say(stop.message)
        sys.exit(stop.status)
