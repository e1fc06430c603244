"""A launch's line to its keeper, which does for it what a confined process cannot."""

import marshal
import os
import stat
import sys
import time

from policies.errors import Failure, UsageError
from supervisor.base import channel
from supervisor.base.cpython import signal
from supervisor.base.system import read_regular, reap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.plans import Plan
    from supervisor.base.seat_state import SeatState

# Seconds that a woken keeper leaves both processors to the launch. With no sandbox it has nothing urgent to do.
_SANDBOXED_DELAY, _UNCONFINED_DELAY = 0.004, 0.02
STOP_SIGNALS: dict[int, str] = {signal.SIGHUP: "SIGHUP", signal.SIGINT: "SIGINT", signal.SIGTERM: "SIGTERM"}
_GONE = "the keeper has gone or could not start; check the limit on processes (ulimit -u) and launch again"


class KeeperClient:
    def __init__(self, line: int, forker: int = 0) -> None:
        self._line = line
        self._forker = forker
        self._asleep = bool(forker)

    @classmethod
    def start_keeper(cls, seat: "SeatState") -> "KeeperClient":
        """Fork twice, so that the keeper is no child of the harness."""
        if seat["plan"]["sandbox"]:
            from supervisor.base.cpython import socket

            theirs, ours = (end.detach() for end in socket.socketpair())
        else:
            theirs, ours = os.pipe()  # an unconfined launch has nothing to ask
        # Opened before the fork: later the PID might already be another process's.
        process, is_pidfd = open_process(seat["pid"])
        processors = os.sched_getaffinity(0) if sys.platform == "linux" else set()
        forker = os.fork()
        if forker == 0:
            try:
                os.setsid()
                signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # until the keeper can act on them
                kept = close_all_but([theirs, process, _terminal(), *seat["locks"]])
                theirs, process, terminal, *seat["locks"] = kept
                places = None
                if seat["plan"]["sandbox"]:  # opened before the seat runs, so that no move is missed
                    from supervisor.keeper.places import Places

                    places = Places(seat["plan"])
                os.read(theirs, 1)
                if os.fork() == 0:
                    time.sleep(_SANDBOXED_DELAY if seat["plan"]["sandbox"] else _UNCONFINED_DELAY)
                    _run_on(0, processors)
                    from supervisor.keeper.loop import keep

                    keep(seat, theirs, (process, is_pidfd), terminal, places)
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
            raise Failure(_GONE) from None

    def ask(self, *fields: str) -> object:
        """The keeper answers with a value, or with how the request ends."""
        self.tell(*fields)
        try:
            ending, value = marshal.loads(channel.receive_bytes(self._line))
        except (OSError, EOFError):
            raise Failure(_GONE) from None
        if ending:
            message, exit_status = ending
            raise (UsageError if exit_status == UsageError.exit_status else Failure)(message)
        return value

    def replan(self, failed: dict[str, str]) -> "Plan":
        plan: Plan = self.ask("replan", *[field for pair in failed.items() for field in pair])  # type: ignore[assignment]
        return plan

    def take_leave(self) -> None:
        if self._forker:
            self.wake()
            reap(self._forker)  # first, so that the line is closed if the second fork failed
            self.tell("launched")
        else:  # a nested launch's keeper has not inherited its terminal
            self.tell("launched", descriptors=[] if (terminal := _terminal()) == -1 else [terminal])


def open_process(pid: int) -> tuple[int, bool]:
    """A descriptor that goes on meaning this process when its PID is reused, and whether it is a pidfd.

    Old kernels and some containers refuse a pidfd, and then it is the process's `stat` file. macOS has neither.
    """
    if sys.platform != "linux":
        return -1, False
    try:
        if hasattr(os, "pidfd_open"):  # it saves loading `kernel`, but a Python built for older systems lacks it
            return os.pidfd_open(pid), True
        from supervisor.base import kernel

        return kernel.call("syscall", kernel.PIDFD_OPEN, pid, 0), True
    except OSError:
        return os.open(f"/proc/{pid}/stat", os.O_RDONLY), False


def _terminal() -> int:
    """The stream on which the keeper may speak, or -1. Never a pipe, whose reader would wait for the keeper."""
    for stream in (2, 1, 0):
        if os.isatty(stream):
            return stream
    try:
        return 2 if sys.__stderr__ and stat.S_ISREG(os.fstat(2).st_mode) else -1
    except OSError:
        return -1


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
