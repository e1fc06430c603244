"""Starting a seat's follower whenever there is something to read. In between, watching costs a few `stat` calls."""

import os
import select
import time

from policies.errors import Failure
from supervisor.base import channel
from supervisor.base.cpython import signal
from supervisor.base.seat_record import record_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    class Followed(TypedDict):
        """A running harness."""

        state: str
        launch_id: str
        harness: str
        env: dict[str, str]
        cwd: str
        pid: int
        began: float
        places: dict[str, str | None]
        """See `SeatFiles`."""


Marks = dict[str, list[int] | None]
# A follower's last word says why it left. It is also told the first of these.
ENDED, QUIET = b"E", b"Q"
# The harness has the processor to itself while it starts.
_FIRST_LOOK_SECONDS = 1
# A run that ends at once costs no process. goose can take a whole turn with a local model in twice this time.
_SHORTEST_RUN_SECONDS = 0.04
_RETRY_SECONDS = 10
_LAST_READ_SECONDS = 20
_FAILED = "the harness's transcripts could not be read, so this seat's state and cost may be behind"


def mark_of(path: str) -> list[int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns]


def has_changed(marks: Marks) -> bool:
    return any(mark_of(path) != mark for path, mark in marks.items())


class ActivityWatch:
    """`command` starts a Python that reads a call from its stdin."""

    def __init__(self, followed: "Followed", command: list[str]) -> None:
        self._followed, self._command = followed, command
        self._progress = progress_path(followed["state"], followed["launch_id"])
        self._not_before = time.monotonic() + _FIRST_LOOK_SECONDS
        self._marks: Marks | None = None
        self._pid = self._lifeline = 0
        self.failures = 0
        """How many followers in a row have failed."""

    def each_round(self) -> None:
        if self._pid and self._has_answered(0) and not self._reap():
            self._not_before = time.monotonic() + _RETRY_SECONDS
            raise Failure(_FAILED)
        if not self._pid and time.monotonic() >= self._not_before and (self._marks is None or has_changed(self._marks)):
            self._start(is_last=False)

    def _start(self, *, is_last: bool) -> None:
        from supervisor.base.cpython import socket

        ours, theirs = socket.socketpair()
        try:
            as_stdin = (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)
            self._pid = os.posix_spawn(self._command[0], self._command, {}, file_actions=[as_stdin])
            self._lifeline = ours.detach()
        finally:
            ours.close()
            theirs.close()
        arguments = {"followed": self._followed, "is_last": is_last}
        channel.send(
            self._lifeline, {"module": f"{__package__}.follower", "function": "follow", "arguments": arguments}
        )

    def _has_answered(self, seconds: float) -> bool:
        waiting = select.poll()
        waiting.register(self._lifeline, select.POLLIN)
        return bool(waiting.poll(seconds * 1000))

    def _reap(self) -> bytes:
        """Returns the follower's last word, or nothing if it failed."""
        try:
            said = os.read(self._lifeline, 1) if self._has_answered(0) else b""
        except ConnectionResetError:  # it left without reading that the seat has ended
            said = b""
        os.kill(self._pid, signal.SIGKILL)  # it has nothing more to write
        os.waitpid(self._pid, 0)
        self.let_go()
        self.failures = 0 if said else self.failures + 1
        try:
            with open(self._progress, "rb") as file:
                self._marks = channel.decode(file.read())["marks"] if said else None
        except (OSError, EOFError):
            self._marks = None
        return said

    def let_go(self) -> None:
        """For a fork, whose child the follower is not."""
        if self._pid:
            os.close(self._lifeline)
        self._pid = self._lifeline = 0

    def begin_last_read(self) -> None:
        """The seat has ended."""
        if self._pid:
            try:
                os.write(self._lifeline, ENDED)
            except OSError:
                pass  # it has just gone, which `finish` finds
        elif time.time() - self._followed["began"] > _SHORTEST_RUN_SECONDS:
            self._start(is_last=True)

    def finish(self) -> None:
        """Wait for the last read. If a follower was leaving just as the seat ended, another one does it."""
        if not self._pid:
            return
        try:
            is_in_time = self._has_answered(_LAST_READ_SECONDS)
            if (said := self._reap()) != ENDED and is_in_time:
                self._start(is_last=True)
                self._has_answered(_LAST_READ_SECONDS)
                said = self._reap()
        finally:
            if os.path.exists(self._progress):
                os.unlink(self._progress)
        if said != ENDED:
            raise Failure(_FAILED)


def progress_path(state: str, launch_id: str) -> str:
    """Where a follower leaves what the next one needs."""
    return record_path(state, launch_id, ".progress")
