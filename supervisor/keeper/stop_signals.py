"""The signals that ask a keeper to stop, as a descriptor that its loop can wait for."""

import os

from supervisor.base.cpython import signal
from supervisor.keeper.startup import STOP_SIGNALS


class StopSignals:
    """A standby shares the descriptor, so a signal to either process reaches the one that is on duty."""

    def __init__(self) -> None:
        self.descriptor, self._writer = os.pipe()
        os.set_blocking(self._writer, False)

    def catch(self) -> None:
        signal.set_wakeup_fd(self._writer)
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def release(self) -> None:
        """Give the signals their usual effect, as the keeper's children need."""
        signal.set_wakeup_fd(-1)
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)

    def received(self) -> str:
        return STOP_SIGNALS[os.read(self.descriptor, 1)[0]]
