"""The service's hold on the granter, which it starts on first need."""

import contextlib
import math
import socket
from typing import TYPE_CHECKING, Any

import trio

from policies.errors import Failure
from supervisor.base import channel
from supervisor.base.messages import GrantQuestion, GrantVerdict
from supervisor.base.seat_state import SeatState
from supervisor.dispatch import calls
from supervisor.keeper import frames

if TYPE_CHECKING:
    from supervisor.base.live_record import LiveRecord

_PATIENCE_SECONDS = 60


class GranterProcess:
    def __init__(self, seat: SeatState, namespace: int | None) -> None:
        self._seat = seat
        self._namespace = namespace
        self._running: tuple[trio.Process, trio.SocketStream] | None = None
        self.last_asked = -math.inf
        """When the seat or the user last had a question for it, by trio's clock."""

    async def rehearse(self, record: "LiveRecord") -> None:
        await self._exchange({"action": "rehearse", "word": "", "record": record})

    async def ask(self, question: GrantQuestion) -> GrantVerdict:
        self.last_asked = trio.current_time()
        verdict: GrantVerdict = await self._exchange(question)
        return verdict

    async def _exchange(self, question: GrantQuestion) -> Any:
        """One question at a time. It cannot be cancelled, since the mounts that it makes have to be recorded."""
        reply = {"failure": "the keeper cannot decide that now; if agent-compose was upgraded, start a new seat"}
        try:
            with trio.fail_after(_PATIENCE_SECONDS, shield=True):
                if not self._running or self._running[0].poll() is not None:
                    await self._start()
                assert self._running
                await self._running[1].send_all(channel.frame(question))
                reply = await frames.receive(self._running[1], channel.MAX_SEAT_BYTES)
        except (OSError, EOFError, RuntimeError, trio.BrokenResourceError, trio.TooSlowError):
            self.end()
        if "failure" in reply:
            raise Failure(reply["failure"])
        return reply["value"]

    async def _start(self) -> None:
        self.end()
        ours, theirs = socket.socketpair()
        with theirs:
            passed = [] if self._namespace is None else [self._namespace]
            process = await trio.lowlevel.open_process(calls.command_for(0), stdin=theirs.fileno(), pass_fds=passed)
        self._running = process, trio.SocketStream(trio.socket.from_stdlib_socket(ours))
        arguments = {"seat": self._seat, "namespace": self._namespace}
        await self._running[1].send_all(channel.frame(calls.named(f"{__package__}.granter", "serve", arguments)))

    def end(self) -> None:
        if self._running:
            (process, stream), self._running = self._running, None
            stream.socket.close()
            with contextlib.suppress(OSError):
                process.kill()
