"""Whether the user is at a seat's terminal. Only then can an `allow` come that the seat has not asked for."""

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.seat_state import SeatState

# Until then the harness is starting, and needs the processor.
_SETTLED_SECONDS = 4
_AWAY_SECONDS = 600


def is_attended(seat: "SeatState", terminal: int) -> bool:
    """It goes by when the terminal last gave input, as the idle time of `w` does."""
    if not seat["plan"]["sandbox"] or "parent" in seat["invocation"] or "serves" in seat or not os.isatty(terminal):
        return False
    now = time.time()
    return now - seat["began_ns"] / 1e9 > _SETTLED_SECONDS and now - os.fstat(terminal).st_atime < _AWAY_SECONDS
