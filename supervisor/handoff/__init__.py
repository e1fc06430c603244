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
from _frozen_importlib_external import MAGIC_NUMBER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

# In an order in which each needs only those before it.
_EVERY_LAUNCH = "system invocation proof environment terminal plans executable audit_log attempt sequence"


def load(names: str) -> None:
    """Import modules of this package straight from their bytecode: finding one takes longer than running it."""
    folder = __path__[0]
    for name in names.split():
        whole, source = f"{__name__}.{name}", f"{folder}/{name}.py"
        code = None if whole in sys.modules else _cached_code(source, f"{folder}/__pycache__/{name}")
        if code is None:
            __import__(whole)
            continue
        module = sys.modules[whole] = globals()[name] = type(sys)(whole)
        module.__file__ = source
        exec(code, vars(module))


def _cached_code(source: str, stem: str) -> "CodeType | None":
    """The bytecode, if its header (PEP 552) holds the source's present date and size."""
    try:
        status = posix.stat(source)
        cache = posix.open(f"{stem}.{sys.implementation.cache_tag}.pyc", posix.O_RDONLY)
    except OSError:
        return None
    data = posix.read(cache, posix.fstat(cache).st_size)
    posix.close(cache)
    header = MAGIC_NUMBER + (int(status.st_mtime) << 32 | status.st_size << 64).to_bytes(12, "little")
    return marshal.loads(memoryview(data)[len(header) :]) if data.startswith(header) else None


def main(program: str, argv: list[str], upkeep: tuple[str, ...] | None = None) -> None:
    """Run a command line. A wrapper from `shim` also gives the harness's upkeep words."""
    gc.disable()  # nothing here makes cycles, and collecting during imports costs a tenth of a cold start
    load(_EVERY_LAUNCH)
    from supervisor.handoff import invocation, plans, sequence, terminal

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
