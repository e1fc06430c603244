"""What the two installed commands call.

It stands outside `supervisor`, under a name that no project uses, because it has to run before that is looked for.
"""

import sys


def acompose() -> None:
    _run("acompose")


def agent_compose() -> None:
    _run("agent-compose")


def _run(program: str) -> None:
    # A project's PYTHONPATH must not shadow our packages. Its entries come before the standard library's zip.
    while not (sys.path[0].endswith(".zip") and "/python3" in sys.path[0]):
        del sys.path[0]
    sys.dont_write_bytecode = False

    from supervisor.handoff import main

    main(program, sys.argv[1:])
