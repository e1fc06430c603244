"""The entry point, and the only code that starts a harness.

    argv -> invocation -> stored plan still true? --yes--> sequence: audit, card, pause, exec
                                   | no                       ^
                                   +--> planner (a child) ----+

Everything here imports built-in modules only: `re`, `json` and `typing` each cost as much as starting Python.
"""

import _signal  # type: ignore[import-not-found]
import gc
import marshal
import posix
import sys

# In an order in which each needs only those before it.
_EVERY_LAUNCH = "system invocation proof environment terminal plans executable audit_log attempt sequence"


def load(names: str) -> None:
    """Import several modules of this package from one bytecode file: finding each takes longer than running it."""
    wanted = names.split()
    if f"{__name__}.{wanted[-1]}" in sys.modules:
        return
    sources = [f"{__path__[0]}/{name}.py" for name in wanted]
    stamps = [(source, (status := posix.stat(source)).st_mtime_ns, status.st_size) for source in sources]
    cache = f"{__path__[0]}/__pycache__/{wanted[-1]}-and-before.{sys.implementation.cache_tag}.pyc"
    try:
        with open(cache, "rb", buffering=0) as file:
            compiled_from, codes = marshal.loads(file.readall())
    except (OSError, EOFError, ValueError, TypeError):
        compiled_from = None
    if compiled_from != (sys.hexversion, stamps):
        from supervisor.handoff.bytecode import import_and_cache

        import_and_cache(wanted, sources, (sys.hexversion, stamps), cache)
        return
    for name, source, code in zip(wanted, sources, codes, strict=True):
        if (whole := f"{__name__}.{name}") not in sys.modules:
            module = sys.modules[whole] = globals()[name] = type(sys)(whole)
            module.__file__ = source
            exec(code, vars(module))


def main(program: str, argv: list[str], upkeep: tuple[str, ...] | None = None) -> None:
    """Run a command line. A wrapper from `shim` also gives the harness's upkeep words."""
    gc.disable()  # nothing here makes cycles, and collecting during imports costs a tenth of a cold start
    load(_EVERY_LAUNCH)
    from supervisor.handoff import invocation, plans, sequence, terminal

    sequence.hear_from_children()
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
        terminal.say(stop.message)
        sys.exit(stop.status)
