"""How a keeper tells the user about its seat: on the seat's terminal, and in a file that `ps` reads."""

import os
import select

from supervisor.base.locks import take_lock
from supervisor.base.terminal import printable

_TERMINAL_PATIENCE_MILLISECONDS = 200


class Status:
    """None of this may stop a keeper, so a full disk or a closed terminal only loses the words."""

    def __init__(self, path: str, terminal: int) -> None:
        self._path = path
        self._file: int | None = None
        self._trouble = ""
        self.terminal = terminal
        """A descriptor, or -1."""

    def publish(self) -> None:
        """Make the file. It is locked for as long as the keeper or its standby lives."""
        try:
            os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
            self._file = os.open(f"{self._path}.new", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            take_lock(self._file)
            os.rename(f"{self._path}.new", self._path)
        except OSError:
            pass

    def report(self, trouble: str) -> None:
        """Say what the keeper cannot do at present. An empty text means that all is well."""
        if trouble == self._trouble:
            return
        self.say(f"warning: this seat's keeper {trouble}" if trouble else "this seat's keeper has caught up")
        self.write(trouble)

    def write(self, trouble: str) -> None:
        self._trouble = trouble
        try:
            if self._file is not None:
                os.ftruncate(self._file, 0)
                os.pwrite(self._file, trouble.encode(), 0)
        except OSError:
            pass

    def say(self, text: str) -> None:
        if self.terminal == -1:
            return
        newline = "\r\n" if os.isatty(self.terminal) else "\n"  # the harness may have made the terminal raw
        try:
            if select.select([], [self.terminal], [], _TERMINAL_PATIENCE_MILLISECONDS / 1000)[1]:
                os.write(self.terminal, os.fsencode(f"{newline}agent-compose: {printable(text)}{newline}"))
        except (OSError, ValueError):
            pass

    def close(self) -> None:
        try:
            if self.terminal != -1:
                os.close(self.terminal)
            if self._file is not None:
                os.unlink(self._path)
        except OSError:
            pass
