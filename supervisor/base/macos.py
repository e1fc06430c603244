"""The calls that only macOS has. It imports built-in modules only."""

import os
import select

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# By its full path, so that nothing on PATH can stand in for it.
SANDBOX_EXEC = "/usr/bin/sandbox-exec"
# The hard limit on open files is "unlimited", but setrlimit(2) may refuse more than this.
OPEN_MAX = 10240
# Numbers that Python has no names for, from <sys/event.h>, <sys/un.h> and <unistd.h>.
_NOTE_EXITSTATUS = 0x04000000
_SOL_LOCAL, _LOCAL_PEERPID = 0, 2
_CS_DARWIN_USER_TEMP_DIR, _CS_DARWIN_USER_CACHE_DIR = 65537, 65538

_select: "Any" = select  # its types have kqueue only when they are checked on a Mac
_directories: list[tuple[str, str]] = []


class ExitWatch:
    """Waits for the end of a process that is no child of ours. A fork does not inherit it."""

    def __init__(self, pid: int) -> None:
        """Raises ProcessLookupError if the process has ended already."""
        self._queue = _select.kqueue()
        self._is_told_status = True
        try:
            self._ask(pid, _select.KQ_NOTE_EXIT | _NOTE_EXITSTATUS)
        except PermissionError:  # some versions of the kernel tell that only to the parent
            self._is_told_status = False
            self._ask(pid, _select.KQ_NOTE_EXIT)
        self.descriptor: int = self._queue.fileno()
        """Readable from the end of the process until `take_status`."""

    def _ask(self, pid: int, notes: int) -> None:
        self._queue.control([_select.kevent(pid, _select.KQ_FILTER_PROC, fflags=notes)], 0)

    def take_status(self) -> int | None:
        """The status as wait(2) gives it, once. None while the process runs, and where the kernel does not tell."""
        events = self._queue.control(None, 1, 0) if self._is_told_status else ()
        return next((int(event.data) for event in events), None)


def peer_pid(connection: "Any") -> int:
    """The process at the other end of a Unix socket."""
    return int(connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID))


def user_directories() -> tuple[str, str]:
    """The real paths of `T` and `C` under /var/folders, which Apple's tools use whatever TMPDIR says."""
    if not _directories:
        temporary, cache = (os.confstr(name) for name in (_CS_DARWIN_USER_TEMP_DIR, _CS_DARWIN_USER_CACHE_DIR))
        if not (temporary and cache):
            raise FileNotFoundError(2, "macOS names no temporary directory for this user", "/var/folders")
        _directories.append((os.path.realpath(temporary), os.path.realpath(cache)))
    return _directories[0]
