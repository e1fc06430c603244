"""A launch's line to its keeper, which does for it what a confined process cannot."""

import marshal
import os
import time

from supervisor.handoff import channel
from supervisor.handoff.invocation import Stop
from supervisor.handoff.system import read_regular, reap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.handoff.plans import Plan
    from supervisor.keeper.ward import Charge

# Seconds that a woken keeper leaves both processors to the launch. With no sandbox it has nothing urgent to do.
_SANDBOXED_DELAY, _UNCONFINED_DELAY = 0.004, 0.02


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
        processors = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
        forker = os.fork()
        if forker == 0:
            try:
                os.setsid()
                theirs, seat, *charge["locks"] = close_all_but([theirs, seat, *charge["locks"]])
                os.read(theirs, 1)
                if os.fork() == 0:
                    time.sleep(_SANDBOXED_DELAY if charge["plan"]["sandbox"] else _UNCONFINED_DELAY)
                    _run_on(0, processors)
                    from supervisor.keeper.life import keep

                    keep(charge, theirs, seat)
            finally:
                os._exit(0)
        if len(processors) > 1:  # Linux tends to queue a new fork behind its parent, and the launch waits for this one
            _run_on(forker, processors - {_current_processor()})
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

    def dismiss(self) -> None:
        os.close(self._line)
        reap(self._forker)

    def take_leave(self) -> None:
        self.tell("launched")
        if self._forker:
            reap(self._forker)


def _run_on(pid: int, processors: set[int]) -> None:
    try:
        if processors:
            os.sched_setaffinity(pid, processors)
    except OSError:
        pass  # it costs only time


def _current_processor() -> int:
    try:
        return int((read_regular("/proc/self/stat", 4096) or b"").rpartition(b")")[2].split()[36])
    except (OSError, LookupError):
        return -1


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
