"""A command on a pty, and the screen that a person would see there."""

import contextlib
import io
import re
import signal
import time

import pexpect
import pyte

ROWS, COLUMNS = 40, 120
# Colours, queries and keyboard modes change no text, and pyte prints parts of those that it does not know.
NO_TEXT = re.compile(r"\x1b\[>[\d;?]*m|\x1b\[[<=>?]?[\d;:]*(?:[cmnu]|[ $]?[pq])|\x1b[P_].*?\x1b\\")
UNFINISHED = re.compile(r"\x1b(?:\[[^@-~]*|[P_][^\x1b]*\x1b?)?\Z")


class Terminal(pexpect.spawn):
    def __init__(self, words, env, cwd):
        super().__init__(
            words[0],
            words[1:],
            env=env,
            cwd=cwd,
            encoding="utf-8",
            codec_errors="replace",
            timeout=60,
            dimensions=(ROWS, COLUMNS),
            # A shell starts background jobs with Ctrl-C ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.logfile_read = io.StringIO(newline="")
        self._screen = pyte.Screen(COLUMNS, ROWS)
        self._drawn = 0
        self._emulator = pyte.Stream(self._screen)

    @property
    def screen(self):
        news = UNFINISHED.sub("", self.logfile_read.getvalue()[self._drawn :])
        self._drawn += len(news)
        self._emulator.feed(NO_TEXT.sub("", news))
        return "\n".join(row.rstrip() for row in self._screen.display)

    def close(self, force=True):
        """pexpect waits a tenth of a second after SIGKILL, which a large program on a busy machine outlasts."""
        try:
            super().close(force)
        except pexpect.ExceptionPexpect:
            self.ptyproc.wait()
            super().close(force)

    def drain(self):
        """Take what the program has printed, so that it does not block while a test waits for something else."""
        with contextlib.suppress(pexpect.TIMEOUT):
            self.read_nonblocking(65536, 0)

    def sees(self, pattern):
        """Wait until the screen shows `pattern`, and return the screen.

        A full-screen program redraws only the cells that changed, so `expect` may never get a word whole.
        """
        deadline = time.monotonic() + self.timeout
        while not re.search(pattern, self.screen, re.DOTALL):
            try:
                assert time.monotonic() < deadline, f"{pattern!r} never showed:\n{self.screen}"
                self.read_nonblocking(65536, deadline - time.monotonic())
            except (pexpect.TIMEOUT, pexpect.EOF) as end:
                raise AssertionError(f"{pattern!r} never showed ({type(end).__name__}):\n{self.screen}") from None
        return self.screen
