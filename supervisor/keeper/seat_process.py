"""Watching and ending a seat's process, of which the keeper is not the parent."""

import os
import select
import time

from policies import IS_MACOS
from supervisor.base.cpython import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.macos import ExitWatch

_PIDFD_GET_INFO, _PIDFD_INFO_EXIT = 0xC040FF0B, 8
_REAP_PATIENCE_MILLISECONDS, _BRIEF_MILLISECONDS = 1000, 50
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
        self._exit: ExitWatch | None = None
        self.descriptor = handle if is_pidfd else None
        """Becomes readable when the seat ends. Without one, `has_ended` must be asked now and then."""
        self.watch()

    def watch(self) -> None:
        """Start watching on macOS, where a fork does not inherit the watch."""
        if IS_MACOS:
            from supervisor.base.macos import ExitWatch

            self._exit = None  # a fork has the old one's number, which must not be closed once the new one has it
            try:
                self._exit = ExitWatch(self.pid)
                self.descriptor = self._exit.descriptor
            except ProcessLookupError:  # it has ended already, and an empty pipe says so too
                self.descriptor, writer = os.pipe()
                os.close(writer)

    def has_ended(self) -> bool:
        if self.descriptor is not None:
            return self._status is not None or _polls(self.descriptor, select.POLLIN, 0)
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
        if IS_MACOS:
            return self._exit.take_status() if self._exit else None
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
