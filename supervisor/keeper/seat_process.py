"""Watching and ending a seat's process, of which the keeper is not the parent."""

import os
import select
import sys
import time

from supervisor.base.cpython import signal

_PIDFD_GET_INFO, _PIDFD_INFO_EXIT = 0xC040FF0B, 8
_REAP_PATIENCE_MILLISECONDS, _BRIEF_MILLISECONDS = 1000, 50
_NOTE_EXITSTATUS = 0x04000000
_GRACE_SECONDS = 2
# Places in /proc/PID/stat, counted from the end of the program's name.
_STATE, _THREADS = 0, 17


class SeatProcess:
    """Takes what `startup.open_process` returned."""

    def __init__(self, pid: int, handle: int, is_pidfd: bool) -> None:
        self.pid = pid
        self._handle = handle
        self._is_pidfd = is_pidfd
        self._status: int | None = None
        self.descriptor = handle if is_pidfd else None
        """Becomes readable when the seat ends. Without one, `has_ended` must be asked now and then."""
        self.watch()

    def watch(self) -> None:
        """Start watching on macOS, where a fork does not inherit the watch."""
        if sys.platform == "darwin":
            self._queue = None
            self._queue = select.kqueue()
            event = select.kevent(self.pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT | _NOTE_EXITSTATUS)
            try:
                self._queue.control([event], 0)
                self.descriptor = self._queue.fileno()
            except ProcessLookupError:  # it has ended already, and an empty pipe says so too
                self.descriptor, writer = os.pipe()
                os.close(writer)

    def has_ended(self) -> bool:
        if self.descriptor is not None:
            return _polls(self.descriptor, select.POLLIN, 0)
        try:
            fields = os.pread(self._handle, 4096, 0).rpartition(b")")[2].split()
        except ProcessLookupError:
            return True
        # A process whose first thread has ended also shows as a zombie.
        return fields[_STATE] in (b"Z", b"X") and int(fields[_THREADS]) <= 1

    def end(self) -> None:
        """Ask first, so that the harness can save its conversation and restore the terminal."""
        for numbers in ((signal.SIGTERM, signal.SIGCONT), (signal.SIGKILL,)):
            try:
                for number in numbers:
                    if not self.has_ended():
                        os.kill(self.pid, number)
            except (ProcessLookupError, PermissionError):
                return
            deadline = time.monotonic() + _GRACE_SECONDS
            while not self.has_ended() and time.monotonic() < deadline:
                time.sleep(0.01)

    def wait_status(self, *, patient: bool = True) -> int | None:
        """None if the system does not tell. Unless `patient`, do not wait long for the seat's parent to reap it."""
        if self._status is None:
            self._status = self._ask_status(_REAP_PATIENCE_MILLISECONDS if patient else _BRIEF_MILLISECONDS)
        return self._status

    def _ask_status(self, milliseconds: int) -> int | None:
        """Linux tells someone who is not the parent from 6.15, and only once the parent has asked."""
        if sys.platform == "darwin":
            return next((int(event.data) for event in self._queue.control(None, 1, 0)), None)
        if not self._is_pidfd:
            return None
        import fcntl

        for patience in (0, milliseconds):
            _polls(self._handle, select.POLLHUP, patience)
            info = memoryview(bytearray(64)).cast("I")
            info[0] = _PIDFD_INFO_EXIT
            try:
                fcntl.ioctl(self._handle, _PIDFD_GET_INFO, info)
            except ProcessLookupError:
                continue
            except OSError:
                return None
            if info[0] & _PIDFD_INFO_EXIT:
                return info[15]
        return None


def _polls(descriptor: int, event: int, milliseconds: int) -> bool:
    waiting = select.poll()
    waiting.register(descriptor, event)
    return bool(waiting.poll(milliseconds))
