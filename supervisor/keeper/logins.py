"""Carrying a login while the seat runs, as soon as the seat or the bare harness has refreshed it."""

import os

from policies import IS_MACOS
from supervisor.base import conversations, kernel
from supervisor.base.system import reap
from supervisor.keeper.faults import attempt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from supervisor.base.seat_state import SeatState

_CLOSE_WRITE, _MOVED_TO, _CREATE, _DELETE = 0x8, 0x80, 0x100, 0x200


class LoginWatch:
    def __init__(self, seat: "SeatState") -> None:
        self._seat = seat
        self._carriers = [each for each in seat["plan"]["conversations"] if "locks" in each["options"]]
        self._files = [each["places"][side] for each in self._carriers for side in ("real", "copy")]
        locks = [name for each in self._carriers for name in each["options"]["locks"]]
        self._names = [os.fsencode(f"{name}\0") for name in (*map(os.path.basename, self._files), *locks)]
        self._events: int | None = None
        self._child = self._child_ended = 0
        self._has_started = False

    def handlers(self) -> "dict[int, Callable[[], None]]":
        """What changes during a carry is heard of after it."""
        if self._child:
            return {self._child_ended: self._reap}
        return {} if self._events is None else {self._events: self._hear}

    def each_round(self) -> None:
        """Start to watch. Where that cannot be done, look at the files instead."""
        if self._carriers and not self._has_started and not IS_MACOS:
            self._has_started = True
            attempt(self._seat, "watch the logins", self._watch)
        elif self._events is not None:
            return
        if not self._child and not all(map(conversations.is_current, self._carriers)):
            self._carry()

    def _watch(self) -> None:
        events = kernel.call("inotify_init1", os.O_CLOEXEC)
        for directory in set(map(os.path.dirname, self._files)):
            kernel.call(
                "inotify_add_watch", events, os.fsencode(directory), _CLOSE_WRITE | _MOVED_TO | _CREATE | _DELETE
            )
        self._events = events

    def _hear(self) -> None:
        assert self._events is not None
        heard = os.read(self._events, 65536)
        if any(name in heard for name in self._names):
            self._carry()

    def _carry(self) -> None:
        """In a child, so that the loop stays small and a seat's file cannot hold it up."""
        ended, running = os.pipe()
        try:
            if not (child := os.fork()):
                attempt(
                    self._seat,
                    "carry the logins",
                    lambda: conversations.carry_all(self._carriers, in_any_case=True, is_live=True),
                )
                os._exit(0)
            self._child, self._child_ended = child, os.dup(ended)
        finally:
            os.close(ended)
            os.close(running)

    def _reap(self) -> None:
        child, self._child = self._child, 0
        os.close(self._child_ended)
        try:
            reap(child)
        except ChildProcessError:  # this is the standby, which has taken over
            pass
