"""The limits on one checkpoint as a whole, and the progress of a slow one."""

import os
import stat
import time

from supervisor.base import terminal
from supervisor.checkpoints import selection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.checkpoints.store import Entry

_QUIET_SECONDS = 1
_REDRAW_SECONDS = 0.2


class Allowance:
    """What was kept last time stays kept, so that a seat cannot crowd it out. Only new names need room."""

    def __init__(self, held: tuple[int, int], *, judges_anew: bool, is_launch: bool, shows_progress: bool) -> None:
        self.judges_anew = judges_anew
        self._files, self._bytes = (0, 0) if judges_anew else held
        self._began = time.monotonic()
        self._deadline = self._began + selection.MAX_LAUNCH_SECONDS if is_launch else float("inf")
        self._next_report = self._began + _QUIET_SECONDS if shows_progress else float("inf")
        self._read_files = self._read_bytes = 0
        self._has_reported = False
        self.surprises: dict[str, str] = {}
        """Each path that was left out for a reason that the user would not expect."""

    @property
    def has_room(self) -> bool:
        return self._files < selection.MAX_FILES and self._bytes < selection.MAX_BYTES

    def admit(self, size: int, is_folder: bool) -> str:
        """Count a new name, or return the reason to leave it out."""
        if not self.has_room or self._bytes + size > selection.MAX_BYTES:
            return "limit"
        if time.monotonic() > self._deadline:
            return "time"
        self._files += not is_folder
        self._bytes += size
        return ""

    def leave_out(self, path: str, status: os.stat_result, reason: str) -> "Entry":
        if reason not in selection.EXPECTED:
            self.surprises[path] = reason
        if reason.startswith("large"):
            return status.st_mode, status.st_size, str(status.st_mtime_ns), reason
        return stat.S_IFMT(status.st_mode), 0, "", reason

    def note_read(self, size: int) -> None:
        self._read_files += 1
        self._read_bytes += size
        if (now := time.monotonic()) < self._next_report:
            return
        self._has_reported = True
        if os.isatty(2):
            self._next_report = now + _REDRAW_SECONDS
            _draw(f"agent-compose: taking a checkpoint: {self._read_files:,} files, {self._read_bytes >> 20:,} MB")
        else:
            self._next_report = float("inf")
            terminal.say("taking a checkpoint; later ones read only what has changed")

    def end_progress(self) -> None:
        if self._has_reported and os.isatty(2):
            _draw("")


def _draw(line: str) -> None:
    try:
        terminal.write(2, f"\r{line}\x1b[K")
    except OSError:
        pass
