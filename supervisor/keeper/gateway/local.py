"""A server that is a process, spoken to over its stdin and stdout."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import trio

from policies.errors import Failure, cause_of
from supervisor.base.users_programs import SYSTEM_DIRECTORIES
from supervisor.keeper.gateway import jsonrpc
from supervisor.keeper.gateway.transport import Ending, Hear, Take

if TYPE_CHECKING:
    import psutil

Start = Callable[[], Awaitable[trio.Process]]

_KEPT_BYTES = 16 << 10
_GRACE_SECONDS = 1
# Reading a flood as fast as it comes would take the processor from the other servers.
_FREE_STRAY_LINES = 200
_SECONDS_A_STRAY_LINE = 0.001
_STDERR_BYTES_A_SECOND = 8 << 20
# It waits in the server's process group, and ends the group if the service is killed before it can.
_GUARD = f"trap '' TERM; read -r line; kill -TERM 0; sleep {_GRACE_SECONDS}; kill -KILL 0"


class LocalTransport:
    def __init__(self, start: Start) -> None:
        self._start = start
        self._printed = b""
        self._has_spoken = False
        self._stderr_closed = trio.Event()
        self._ending: Ending | None = None

    @property
    def last_words(self) -> str:
        # A line that was cut might begin in the middle of a secret, which could then not be recognised.
        printed = self._printed.partition(b"\n")[2] if len(self._printed) == _KEPT_BYTES else self._printed
        return printed.decode(errors="replace")

    async def run(self, take: Take, hear: Hear) -> Ending:
        try:
            process = await self._start()
        except (OSError, ValueError, Failure) as error:
            return Ending(f"could not be started: {cause_of(error)}")
        reading_stderr = trio.CancelScope(shield=True)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._read_stderr, process, reading_stderr)
            guard = None
            try:
                guard = await _start_guard(process)
                await self._converse(process, take, hear)
            finally:
                with trio.CancelScope(shield=True):
                    await self._stop(process, guard)
                reading_stderr.cancel()
        return self._ending or Ending(_how_it_ended(await process.wait()))

    async def _converse(self, process: trio.Process, take: Take, hear: Hear) -> None:
        async with trio.open_nursery() as nursery:

            async def write() -> None:
                assert process.stdin
                with contextlib.suppress(trio.BrokenResourceError):
                    while True:
                        await process.stdin.send_all(jsonrpc.as_line(await take()))
                nursery.cancel_scope.deadline = trio.current_time() + _GRACE_SECONDS

            async def await_exit() -> None:
                await process.wait()
                nursery.cancel_scope.deadline = trio.current_time() + _GRACE_SECONDS  # a child may hold stdout

            nursery.start_soon(write)
            nursery.start_soon(await_exit)
            try:
                await self._read_stdout(process, hear)
            except jsonrpc.TooLarge as excess:
                self._ending = Ending(f"sent a message {excess}")
            nursery.cancel_scope.cancel()

    async def _read_stdout(self, process: trio.Process, hear: Hear) -> None:
        assert process.stdout
        stray_lines = 0
        async with contextlib.aclosing(jsonrpc.lines_of(process.stdout)) as lines:
            async for line in lines:
                messages = jsonrpc.messages_in(line)
                for message in messages:
                    self._has_spoken, stray_lines = True, 0
                    await hear(message, line + b"\n" if line.startswith(b"{") else None)
                if not messages:
                    self._keep(line + b"\n")
                    stray_lines += 1
                    if stray_lines > _FREE_STRAY_LINES:
                        await trio.sleep(_SECONDS_A_STRAY_LINE)

    async def _read_stderr(self, process: trio.Process, scope: trio.CancelScope) -> None:
        assert process.stderr
        with scope:
            async with process.stderr:
                async for chunk in process.stderr:
                    self._keep(bytes(chunk))
                    await trio.sleep(len(chunk) / _STDERR_BYTES_A_SECOND)
            self._stderr_closed.set()

    def _keep(self, printed: bytes) -> None:
        self._printed = (self._printed + printed[-_KEPT_BYTES:])[-_KEPT_BYTES:]

    async def _stop(self, process: trio.Process, guard: trio.Process | None) -> None:
        """Close its stdin, then send SIGTERM, then SIGKILL, as the specification asks."""
        assert process.stdin and process.stdout
        descendants = _descendants(process)
        await process.stdin.aclose()
        await self._let_end(process, _GRACE_SECONDS if self._has_spoken else _GRACE_SECONDS / 10)
        _signal(process, descendants, signal.SIGTERM)
        await self._let_end(process, _GRACE_SECONDS)
        _signal(process, descendants, signal.SIGKILL)
        await process.stdout.aclose()
        await process.wait()
        if guard and guard.stdin:
            await guard.stdin.aclose()
            await guard.wait()

    async def _let_end(self, process: trio.Process, seconds: float) -> None:
        with trio.move_on_after(seconds):
            await process.wait()
            await self._stderr_closed.wait()  # a runner such as npx may end before the server that it started


async def _start_guard(process: trio.Process) -> trio.Process | None:
    try:
        return await trio.lowlevel.open_process(
            ["/bin/sh", "-c", _GUARD],
            stdin=subprocess.PIPE,
            env={"PATH": ":".join(SYSTEM_DIRECTORIES)},
            process_group=process.pid,
        )
    except OSError:
        return None  # the group has ended already


def _descendants(process: trio.Process) -> "list[psutil.Process]":
    """Some have left its process group, as a browser does."""
    import psutil  # no launch should wait for it

    try:
        return psutil.Process(process.pid).children(recursive=True) if process.returncode is None else []
    except psutil.Error:
        return []


def _signal(process: trio.Process, descendants: "list[psutil.Process]", number: int) -> None:
    import psutil

    with contextlib.suppress(OSError):
        os.killpg(process.pid, number)
    for descendant in descendants:
        with contextlib.suppress(psutil.Error):
            descendant.send_signal(number)


def _how_it_ended(status: int) -> str:
    return f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"
