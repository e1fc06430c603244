"""What a running seat holds now, and what it has asked for. The proxy and the brokers ask this at each use."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import trio

from supervisor.base.environment import state_of
from supervisor.base.live_record import read_live_record, write_live_record
from supervisor.base.seat_state import SeatState

_MAX_WAITING = 20


class Holdings:
    def __init__(self, seat: SeatState) -> None:
        self._seat = seat
        self._record = read_live_record(state_of(seat["env"]), seat["launch_id"])
        self._uses: dict[trio.CancelScope, Callable[[], bool]] = {}

    @property
    def reach(self) -> dict[str, Any]:
        """The plan's `reach`, with the live grants in it. Empty for a seat without a sandbox."""
        return self._record["reach"] or self._seat["plan"]["reach"] or {}

    def holds(self, grant: str) -> bool:
        return grant in self.reach.get("grants", ())

    @contextlib.contextmanager
    def as_long_as(self, is_allowed: Callable[[], bool]) -> Iterator[None]:
        """Cancel the block if a revocation makes `is_allowed` false."""
        with trio.CancelScope() as scope:
            self._uses[scope] = is_allowed
            try:
                yield
            finally:
                del self._uses[scope]

    async def request(self, grant: str, why: str) -> str:
        """File a request, unless it waits already or nobody could grant it. Returns what to tell the seat."""
        waiting = self._record["requests"]
        if grant not in waiting and len(waiting) < _MAX_WAITING:
            waiting[grant] = why
            with contextlib.suppress(OSError):
                write_live_record(state_of(self._seat["env"]), self._seat["launch_id"], self._record)
        return f"the user can launch with --allow {grant}"
