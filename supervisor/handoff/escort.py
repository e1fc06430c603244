"""A launch's line to its keeper, which does for it what a confined process cannot."""

import marshal
import os
import time

from supervisor.handoff import channel
from supervisor.handoff.invocation import Stop
from supervisor.handoff.system import reap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.handoff.plans import Plan
    from supervisor.keeper.ward import Charge

# About how long a launch takes from waking the keeper to its exec. Until then it needs both processors.
_EXEC_SECONDS = 0.003


class Escort:
    def __init__(self, line: int, forker: int = 0) -> None:
        self._line = line
        self._forker = forker
        self._asleep = bool(forker)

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
                theirs, seat, *charge["locks"] = close_all_but([theirs, seat, *charge["locks"]])
                os.read(theirs, 1)
                if os.fork() == 0:
                    time.sleep(_EXEC_SECONDS)
                    from supervisor.keeper.life import keep

                    keep(charge, theirs, seat)
            finally:
                os._exit(0)
        os.close(theirs)
        return cls(ours, forker)

    def wake(self) -> None:
        """The second fork waits for this, so that it does not take a processor from the sandbox being built."""
        if self._asleep:
            self._asleep = not os.write(self._line, b"\0")

    def tell(self, *fields: str, descriptors: list[int] | None = None) -> None:
        try:
            self.wake()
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


def close_all_but(wanted: list[int]) -> list[int]:
    """A pipe that we held would keep `$(acompose ...)` waiting. Returns the wanted descriptors' numbers."""
    kept = []
    for descriptor in wanted:
        while 0 <= descriptor < 3:  # the caller had closed a standard stream
            descriptor = os.dup(descriptor)
        kept.append(descriptor)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    for name in os.listdir("/dev/fd"):
        if int(name) > 2 and int(name) not in kept:
            os.closerange(int(name), int(name) + 1)  # the listing's own descriptor is closed already
    os.chdir("/")
    return kept
