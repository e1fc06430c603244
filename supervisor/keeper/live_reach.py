"""The idle loop's part in live grants: it holds what the service needs for them, and keeps their protections."""

import os
import stat

from supervisor.base.environment import state_of
from supervisor.base.keeper_client import ASK_PIPE
from supervisor.base.live_record import read_live_record
from supervisor.base.plans import has_clipboard_display

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.live_record import Changed
    from supervisor.base.messages import SeatPlaces
    from supervisor.base.plans import Protection
    from supervisor.base.seat_state import SeatState
    from supervisor.keeper.restoration import Restorer


class LiveReach:
    def __init__(self, seat: "SeatState") -> None:
        self._seat = seat
        self.places: SeatPlaces = {"namespace": None, "directory": None, "pipe": None}
        self._changed: Changed | None = None
        self._held: list[Protection] = []

    def open_pipe(self) -> None:
        if (directory := self.places["directory"]) is not None:
            os.mkfifo(ASK_PIPE, 0o600, dir_fd=directory)
            # Also for writing, or it would read as ended between two askers.
            pipe = os.open(ASK_PIPE, os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=directory)
            if stat.S_ISFIFO(os.fstat(pipe).st_mode):
                self.places["pipe"] = pipe

    @property
    def needs_service(self) -> bool:
        """Whether there is a socket on which only the service listens, so that no connection would start it."""
        plan = self._seat["plan"]
        reach, spec = (self._changed["reach"], self._changed["sandbox"]) if self._changed else (plan["reach"], None)
        if reach and "clipboard" in reach["grants"] and has_clipboard_display(plan):
            return True
        if not (reach and plan["sandbox"] and reach["network"] is not None):
            return False
        has_new_ports = spec is not None and spec["ports"] != plan["sandbox"]["ports"]
        return has_new_ports or any(grant.startswith("port:") for grant in reach["grants"])

    def follow(self, restorer: "Restorer | None") -> None:
        self._changed = read_live_record(state_of(self._seat["env"]), self._seat["launch_id"])["changed"]
        if self._changed and restorer:
            from supervisor.sandbox.bubblewrap import mounts

            new = [each for each in self._changed["sandbox"]["protections"] if each not in self._held]
            self._seat["locks"] += mounts.hold_placeholders(new)
            self._held += new
            restorer.follow(self._changed["sandbox"]["protections"])

    def remove_places(self) -> None:
        if self._changed and self._changed["made"] and (namespace := self.places["namespace"]) is not None:
            from supervisor.sandbox.bubblewrap.showing import remove_places

            remove_places(namespace, self._changed["made"])
