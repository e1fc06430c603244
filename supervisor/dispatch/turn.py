"""One run of a child's command, on a terminal of its own that needs nobody to watch it."""

import contextlib
import fcntl
import os
import re
import signal
import termios
import time
from typing import TYPE_CHECKING

from supervisor.base.terminal import printable
from supervisor.dispatch import calls

if TYPE_CHECKING:
    import psutil

GRACE_SECONDS = 5
STOPPED = "it was stopped with acompose stop"
_KEPT_BYTES = 1 << 16
_MAX_REST_BYTES = 1 << 20
# A program that reads its own input line asks the terminal to mark pasted text.
_PASTE_MODE = re.compile(rb"\x1b\[\?2004([hl])")
# An interface takes an Enter that comes with a paste for a part of it.
_ENTER_DELAY_SECONDS = 0.3


class Turn:
    def __init__(
        self, job: "calls.Job", env: dict[str, str], folder: str, stdin: bytes | None, size: tuple[int, int]
    ) -> None:
        """With no `stdin` the command reads the terminal. `folder` is one that no seat can read."""
        self.terminal, commands_end = os.openpty()
        self.is_deserted = False
        """No process has the terminal open any more."""
        os.set_blocking(self.terminal, False)
        self.resize(size)
        self.last_output = b""
        self.unsent_keys = b""
        self._takes_pastes = False
        self._enter_at: float | None = None
        self._kill_at: float | None = None
        self._descendants: list[psutil.Process] = []
        with calls.nameless(stdin or b"", folder) as prompt, open(commands_end, "rb", 0):
            self._process = calls.start(
                job,
                env,
                folder,
                stdin=commands_end if stdin is None else prompt,
                stdout=commands_end,
                stderr=commands_end,
                start_new_session=True,
                preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0),
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    def status(self) -> int | None:
        """Its exit code, or the negative of the signal that ended it. None while it runs."""
        return self._process.poll()

    def read(self) -> bytes:
        try:
            data = os.read(self.terminal, _KEPT_BYTES)
        except BlockingIOError:
            return b""
        except OSError:
            data = b""
        self.is_deserted = not data
        self.last_output = (self.last_output + data)[-_KEPT_BYTES:]
        if modes := _PASTE_MODE.findall(self.last_output[-len(data) - 8 :]):
            self._takes_pastes = modes[-1] == b"h"
        return data

    def read_the_rest(self) -> bytes:
        """What the terminal still holds. A process that was left behind may go on writing for ever."""
        rest = b""
        while len(rest) < _MAX_REST_BYTES and (data := self.read()):
            rest += data
        return rest

    def resize(self, size: tuple[int, int]) -> None:
        with contextlib.suppress(termios.error):
            termios.tcsetwinsize(self.terminal, size)

    @property
    def is_interactive(self) -> bool:
        return self._takes_pastes and self.status() is None

    def type_message(self, text: bytes) -> None:
        """Paste it and press Enter. Nothing in it can end the paste or act as a key."""
        plain = re.sub(r"[^\t\n]+", lambda part: printable(part[0]), text.decode(errors="replace").strip())
        self.unsent_keys += b"\x1b[200~" + plain.encode() + b"\x1b[201~"
        self._enter_at = time.monotonic() + _ENTER_DELAY_SECONDS

    def end(self, number: int) -> None:
        """Ask it to end, so that it can save its conversation. `do_what_is_due` later kills it."""
        if self._kill_at is None and self.status() is None:
            import psutil  # it would cost each running child several megabytes

            with contextlib.suppress(psutil.Error):
                self._descendants = psutil.Process(self._process.pid).children(recursive=True)
            self._kill_at = time.monotonic() + GRACE_SECONDS
            self._signal(number)
            self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self._process.pid, number)

    @property
    def has_work_due(self) -> bool:
        return bool(self._kill_at or self._enter_at or self.unsent_keys)

    def do_what_is_due(self) -> None:
        now = time.monotonic()
        if self.unsent_keys:
            with contextlib.suppress(OSError):
                self.unsent_keys = self.unsent_keys[os.write(self.terminal, self.unsent_keys) :]
            self._enter_at = self._enter_at and now + _ENTER_DELAY_SECONDS
        elif self._enter_at and now > self._enter_at:
            self.unsent_keys, self._enter_at = b"\r", None
        if self._kill_at and now > self._kill_at and self.status() is None:
            self._signal(signal.SIGKILL)

    def close(self) -> None:
        """Agents run their commands in sessions of their own, which no signal of `end` has reached."""
        if self._descendants:
            import psutil

            for process in self._descendants:
                with contextlib.suppress(psutil.Error):
                    process.kill()
        os.close(self.terminal)
