"""What a keeper does once its seat has ended."""

import os
import select

from supervisor.handoff import audit_log, environment
from supervisor.handoff.audit_log import quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.keeper.ward import Charge

_PIDFD_GET_INFO, _PIDFD_INFO_EXIT = 0xC040FF0B, 8
_REAP_PATIENCE_MILLISECONDS = 1000
_NOTE_EXITSTATUS = 0x04000000


class SeatProcess:
    """`descriptor` becomes readable when the seat ends."""

    def __init__(self, pid: int, pidfd: int) -> None:
        self.descriptor = pidfd
        self._queue = None
        if pidfd == -1:
            kqueue, kevent = select.kqueue, select.kevent  # type: ignore[attr-defined]
            self._queue = kqueue()
            notes = select.KQ_NOTE_EXIT | _NOTE_EXITSTATUS  # type: ignore[attr-defined]
            try:
                self._queue.control([kevent(pid, select.KQ_FILTER_PROC, fflags=notes)], 0)  # type: ignore[attr-defined]
                self.descriptor = self._queue.fileno()
            except ProcessLookupError:  # it has ended already, and an empty pipe says so too
                self.descriptor, writer = os.pipe()
                os.close(writer)

    def wait_status(self) -> int | None:
        """Linux tells someone who is not the parent from 6.15, and only once the parent has asked."""
        if self._queue:
            return next((int(event.data) for event in self._queue.control(None, 1, 0)), None)
        import fcntl

        for patience in (0, _REAP_PATIENCE_MILLISECONDS):
            reaped = select.poll()
            reaped.register(self.descriptor, select.POLLHUP)
            reaped.poll(patience)
            info = memoryview(bytearray(64)).cast("I")
            info[0] = _PIDFD_INFO_EXIT
            try:
                fcntl.ioctl(self.descriptor, _PIDFD_GET_INFO, info)
            except ProcessLookupError:
                continue
            except OSError:
                return None
            if info[0] & _PIDFD_INFO_EXIT:
                return info[15]
        return None


def remove_seat_directory(charge: "Charge") -> None:
    """Under bubblewrap there is none: the seat's temporary files go with its namespace."""
    path = f"{environment.state_of(charge['env'])}/seats/{charge['launch_id']}"
    if os.path.isdir(path):
        from pathlib import Path

        from supervisor.storage.atomic import remove_tree

        remove_tree(Path(path))


def write_exit_record(charge: "Charge", seat: SeatProcess, ended_ns: int, stragglers: int) -> None:
    duties, began_ns = charge["plan"]["keeper"], charge["began_ns"]
    assert duties
    changed: list[str] = []
    complete = True
    if duties["watched"]:
        from supervisor.keeper import planted_code

        os.nice(10)
        changed, complete = planted_code.changed(duties["watched"], duties["project_settings"], began_ns)
    status = seat.wait_status()
    code = None if status is None else os.waitstatus_to_exitcode(status)
    exit_code, signal = ("null", "null") if code is None else (code, "null") if code >= 0 else ("null", -code)
    members = (
        f'"role":{quote(duties["role"])},"harness":{quote(duties["harness"])},"exit_code":{exit_code},'
        f'"signal":{signal},"duration_ms":{(ended_ns - began_ns) / 1e6:.2f},'
        f'"changed":{audit_log.array(changed)},'
        f'"changed_complete":{"true" if complete else "false"},"ended_processes":{stragglers}'
    )
    log = audit_log.open_log(environment.state_of(charge["env"]))
    audit_log.append(log, "exit", charge["launch_id"], charge["pid"], charge["plan"]["user"], members)
