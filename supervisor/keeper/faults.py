"""Putting a keeper's faults in its launch's diagnostics. It has no stderr."""

from policies.errors import cause_of
from supervisor.base.environment import state_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from supervisor.base.seat_state import SeatState

_MAX_REMEMBERED = 100
_logged: set[str] = set()


def log(seat: "SeatState", part: str, event: str, error: BaseException | None = None, **fields: object) -> None:
    """Log a warning, or an error with its traceback if `error` is a bug. A repeat is left out."""
    if error:
        fields["reason"] = cause_of(error)
    if (entry := f"{event} {fields}") in _logged:
        return
    if len(_logged) >= _MAX_REMEMBERED:
        _logged.clear()
    _logged.add(entry)
    try:
        from pathlib import Path

        from supervisor.audit.diagnostics import logger  # a healthy keeper stays small without it

        diagnostics = logger(Path(state_of(seat["env"])), seat["launch_id"], part)
        if error is None or isinstance(error, OSError | EOFError | MemoryError):
            diagnostics.warning(event, **fields)
        else:
            diagnostics.error(event, exc_info=error, **fields)
    except Exception:
        return  # the install is being replaced, or the machine is short of something


def attempt(seat: "SeatState", task: str, run: "Callable[[], object]") -> Exception | None:
    """Run one of a keeper's tasks. Log and return what it raises, so that a fault ends only that task."""
    try:
        run()
    except Exception as error:
        log(seat, "keeper", "task failed", error, task=task)
        return error
    return None
