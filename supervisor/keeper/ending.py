"""What a keeper does once its seat has ended."""

import os
import select
import stat
import time

from supervisor.handoff import audit_log, environment
from supervisor.handoff.audit_log import quote
from supervisor.handoff.system import PLACEHOLDER_NS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from supervisor.keeper.ward import Charge

_PIDFD_GET_INFO, _PIDFD_INFO_EXIT = 0xC040FF0B, 8
_REAP_PATIENCE_MILLISECONDS = 1000
_NOTE_EXITSTATUS = 0x04000000
_SEARCH_SECONDS = 10
_MAX_NAMED = 200
_GIT_RUNS = ("config", "config.worktree", "commondir", "hooks")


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


def remove_placeholders(charge: "Charge") -> None:
    """Removing one would uncover it in every other seat, so each is left to the last."""
    for directory in charge["locks"]:
        import fcntl

        try:
            fcntl.flock(directory, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for name in os.listdir(directory):
                _remove_if_placeholder(directory, name)
        except OSError:
            pass
        finally:
            os.close(directory)


def _remove_if_placeholder(directory: int, name: str) -> None:
    try:
        status = os.stat(name, dir_fd=directory, follow_symlinks=False)
        if status.st_mtime_ns == PLACEHOLDER_NS and stat.S_ISDIR(status.st_mode):
            os.rmdir(name, dir_fd=directory)
        elif _is_placeholder_file(status):
            os.unlink(name, dir_fd=directory)
    except OSError:
        pass


def remove_seat_directory(charge: "Charge") -> None:
    """Under bubblewrap there is none: the seat's temporary files go with its namespace."""
    path = f"{environment.state_of(charge['env'])}/seats/{charge['launch_id']}"
    if os.path.isdir(path):
        from pathlib import Path

        from supervisor.storage.atomic import remove_tree

        remove_tree(Path(path))


def write_exit_record(charge: "Charge", seat: SeatProcess, began_ns: int, ended_ns: int, stragglers: int) -> None:
    duties = charge["plan"]["keeper"]
    assert duties
    changed: list[str] = []
    complete = True
    if duties["watched"]:
        os.nice(10)
        deadline = time.monotonic() + _SEARCH_SECONDS
        for path in _planted_code(duties["watched"], duties["project_settings"]):
            if time.monotonic() > deadline or len(changed) == _MAX_NAMED:
                complete = False
                break
            if path and _changed_since(path, began_ns):
                changed.append(path)
    status = seat.wait_status()
    code = None if status is None else os.waitstatus_to_exitcode(status)
    exit_code, signal = ("null", "null") if code is None else (code, "null") if code >= 0 else ("null", -code)
    members = (
        f'"role":{quote(duties["role"])},"harness":{quote(duties["harness"])},"exit_code":{exit_code},'
        f'"signal":{signal},"duration_ms":{(ended_ns - began_ns) / 1e6:.2f},'
        f'"changed":{audit_log.array(sorted(changed))},'
        f'"changed_complete":{"true" if complete else "false"},"ended_processes":{stragglers}'
    )
    log = audit_log.open_log(environment.state_of(charge["env"]))
    audit_log.append(log, "exit", charge["launch_id"], charge["pid"], charge["plan"]["user"], members)


def _changed_since(path: str, began_ns: int) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return False
    # A file's clock can be a tick behind ours.
    return status.st_ctime_ns >= began_ns - 4_000_000 and not _is_placeholder_file(status)


def _is_placeholder_file(status: os.stat_result) -> bool:
    """The date alone is not enough, since a seat can set it."""
    return status.st_mtime_ns == PLACEHOLDER_NS and stat.S_ISREG(status.st_mode) and status.st_size <= len("{}\n")


def _planted_code(workspace: str, project_settings: list[str]) -> "Iterator[str | None]":
    """Every file that git or a harness would obey. None now and then, so that the caller can watch the time."""
    for name in dict.fromkeys(project_settings):
        yield from _files(f"{workspace}/{name}")
    pending = [workspace]
    while pending:
        directory = pending.pop()
        try:
            entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in os.scandir(directory)}
        except OSError:
            continue
        yield f"{directory}/.git" if entries.get(".git") is False else None
        if "HEAD" in entries and ("objects" in entries or "commondir" in entries):
            for name in _GIT_RUNS:
                yield from (path for path in _files(f"{directory}/{name}") if not path.endswith(".sample"))
            entries = {name: entries[name] for name in ("modules", "worktrees") if name in entries}
        pending += [f"{directory}/{name}" for name, is_directory in entries.items() if is_directory]


def _files(path: str) -> "Iterator[str]":
    if os.path.islink(path) or not os.path.isdir(path):
        yield path
        return
    for directory, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name != "node_modules"]
        yield from [f"{directory}/{name}" for name in names]
