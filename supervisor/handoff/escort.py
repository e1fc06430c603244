"""A launch's line to its keeper, which does for it what a confined process cannot."""

import marshal
import os

from supervisor.handoff import channel
from supervisor.handoff.invocation import Stop
from supervisor.handoff.system import reap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.handoff.plans import Plan
    from supervisor.keeper.ward import Charge


class Escort:
    def __init__(self, line: int, forker: int = 0) -> None:
        self._line = line
        self._forker = forker

    @classmethod
    def start_keeper(cls, charge: "Charge") -> "Escort":
        """Fork twice, so that the keeper is no child of the harness."""
        if charge["plan"]["sandbox"]:
            import _socket

            theirs, ours = (end.detach() for end in _socket.socketpair())
        else:
            theirs, ours = os.pipe()  # an unconfined launch has nothing to ask
        # Opened before the fork: later the PID might already be another process's.
        seat = os.pidfd_open(charge["pid"]) if hasattr(os, "pidfd_open") else -1
        forker = os.fork()
        if forker == 0:
            try:
                os.setsid()
                if os.fork() == 0:
                    from supervisor.keeper.life import detach_and_keep

                    detach_and_keep(charge, theirs, seat)
            finally:
                os._exit(0)
        os.close(theirs)
        return cls(ours, forker)

    def tell(self, *fields: str, descriptors: list[int] | None = None) -> None:
        try:
            channel.send(self._line, *fields, descriptors=descriptors)
        except OSError:
            raise Stop("the keeper has gone; launch again") from None

    def ask(self, *fields: str) -> object:
        """The keeper answers with a value, or with how the request ends."""
        self.tell(*fields)
        try:
            ending, value = marshal.loads(channel.receive_bytes(self._line))
        except (OSError, EOFError):
            raise Stop("the keeper has gone; launch again") from None
        if ending:
            raise Stop(*ending)
        return value

    def replan(self, failed: dict[str, str]) -> "Plan":
        plan: Plan = self.ask("replan", *[field for pair in failed.items() for field in pair])  # type: ignore[assignment]
        return plan

    def take_leave(self) -> None:
        self.tell("launched")
        if self._forker:
            reap(self._forker)
