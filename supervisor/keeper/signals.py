"""The signals that ask a keeper to stop, and the one that its seat gets if it is killed."""

import fcntl
import os

from supervisor.base.cpython import signal
from supervisor.keeper.startup import STOP_SIGNALS


class StopSignals:
    """A descriptor that the loop can wait for. A standby shares it, so a signal to either reaches the keeper."""

    def __init__(self) -> None:
        self.descriptor, self._writer = os.pipe()
        os.set_blocking(self._writer, False)

    def catch(self) -> None:
        signal.set_wakeup_fd(self._writer)
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def release(self) -> None:
        """Give the signals their usual effect, as a forked planner needs."""
        signal.set_wakeup_fd(-1)
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)

    def received(self) -> str:
        return STOP_SIGNALS[os.read(self.descriptor, 1)[0]]


def hang_up_when_abandoned(pid: int) -> None:
    """Have Linux send SIGHUP to `pid` once this process and its standby are both gone.

    They alone hold this pipe. When one end of a pipe closes, the kernel signals the owner of the other (O_ASYNC in
    fcntl(2)). Both ends are set up, since either may close first.
    """
    for end in os.pipe():
        try:
            fcntl.fcntl(end, fcntl.F_SETOWN, pid)
        except ProcessLookupError:
            return  # the seat has ended already
        fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGHUP)
        fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
