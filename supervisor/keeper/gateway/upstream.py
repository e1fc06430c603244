"""The server's side of one connection: starting the server, queueing for it, and starting it again."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Protocol

import trio

from supervisor.keeper.gateway import jsonrpc
from supervisor.keeper.gateway.jsonrpc import (
    CANCELLED,
    DISCOVER,
    INITIALIZE,
    LIST_TOOLS,
    LISTEN,
    Id,
    Message,
    as_id,
    table,
)
from supervisor.keeper.gateway.transport import Ending, Hear, Transport

# It is long because a runner may have to download the server, or the server may wait for a login in a browser.
_START_SECONDS = 120
_MAX_RESTARTS = 3
_STEADY_SECONDS = 60
# Harnesses count from 0. Ours are numbers too, since some servers take no other id.
_FIRST_OWN_ID = 1 << 30


async def _ignore(answer: Message, line: bytes | None) -> None:
    pass


class Listener(Protocol):
    async def hear(self, message: Message, line: bytes | None) -> None:
        """The server has sent something that answers no pending request."""

    async def ended(self, cause: str, last_words: str, lost: "list[PendingRequest]") -> None:
        """The server has ended by itself, and will not answer these."""


@dataclass(eq=False)
class PendingRequest:
    message: Message
    on_answer: Hear
    is_replay: bool = False
    """It is the gateway's own copy of one that the harness already has an answer to."""
    is_sent: bool = False
    is_second_try: bool = False


class Upstream:
    def __init__(self, new_transport: Callable[[], Transport], listener: Listener) -> None:
        self._new_transport, self._listener = new_transport, listener
        self.transport: Transport | None = None
        self.started_at = math.inf
        self.is_up = False
        """The server has answered a request since it last started."""
        self.will_restart = False
        self.waiting: dict[Id, PendingRequest] = {}
        self._queue: deque[Message] = deque()
        self._has_news = trio.Event()
        self._set_up: dict[Hashable, Callable[[], None]] = {}
        """What each new run of the server is sent first, in order."""
        self._awaited: PendingRequest | None = None
        """A replayed handshake or list. The queue waits for its answer, as the harness would have."""
        self._servers_requests: set[Id | None] = set()
        self._numbers = itertools.count(_FIRST_OWN_ID)
        self._idling, self._running = trio.CancelScope(), trio.CancelScope()
        self._refusal: Ending | None = None
        self._has_answered_probe = False

    def start_in(self, seconds: float) -> None:
        if not self.transport:
            self._idling.deadline = trio.current_time() + seconds

    def ask(self, request: PendingRequest) -> None:
        self.waiting[request.message["id"]] = request
        self._enqueue(request.message)
        self.start_now()

    def start_now(self) -> None:
        if not self.transport:
            self._idling.cancel()

    def tell(self, message: Message) -> None:
        """Send a notification, or the answer to a request of the server's. Neither means anything to a later run."""
        if "method" not in message:
            if as_id(message.get("id")) not in self._servers_requests:
                return
            self._servers_requests.remove(message["id"])
            self._queue.appendleft(message)  # the server may need it to finish its handshake
            self._has_news.set()
        elif self.transport:
            self._enqueue(message)

    def cancel(self, notification: Message) -> PendingRequest | None:
        """A request that the server has not been sent yet is never sent."""
        name = as_id(table(notification, "params").get("requestId"))
        if name in self.waiting and self.waiting[name].is_replay:
            return None  # it is ours, and the queue may be waiting for its answer
        request = self.waiting.pop(name, None) if name is not None else None
        if request and not request.is_sent:
            self._queue.remove(request.message)
        else:
            self.tell(notification)
        return request

    def keep(
        self,
        key: Hashable,
        message: Message,
        on_answer: Hear = _ignore,
        *,
        was_sent: bool = False,
    ) -> None:
        """Send this to the running server, and to each later run of it."""

        def replay() -> None:
            if "id" not in message or message["method"] == LISTEN:  # its id marks the notifications that follow
                return self._enqueue(message)
            number = next(each for each in self._numbers if each not in self.waiting)
            request = PendingRequest(message | {"id": number}, on_answer, is_replay=True)
            self.waiting[request.message["id"]] = request
            return self._enqueue(request.message)

        self._set_up[key] = replay
        if self.transport and not was_sent:
            replay()

    def take_over(self, request: PendingRequest, on_answer: Hear) -> None:
        """Treat a request as a replay, since the harness has been answered in the server's place."""
        request.is_replay, request.on_answer = True, on_answer
        if request.is_sent:
            self._awaited = request

    def drop(self, key: Hashable) -> None:
        self._set_up.pop(key, None)

    async def run(self) -> None:
        restarts = 0
        while True:
            with self._idling:
                await trio.sleep_forever()
            self._idling = trio.CancelScope()
            transport = self._new_transport()
            ending = await self._run_once(transport)
            restarts = 0 if trio.current_time() - self.started_at > _STEADY_SECONDS else restarts
            self.will_restart = self.is_up and restarts < _MAX_RESTARTS
            restarts += self.is_up
            await self._recover(ending, transport.last_words)

    async def _run_once(self, transport: Transport) -> Ending:
        unsent, self._queue = self._queue, deque()
        for replay in self._set_up.values():
            replay()
        self._queue += unsent
        self.transport, self.started_at, self._refusal = transport, trio.current_time(), None
        self._has_answered_probe = False
        with trio.move_on_after(_START_SECONDS) as self._running:
            return await transport.run(self._take, self._hear)
        return self._refusal or Ending(f"did not answer within {_START_SECONDS} seconds")

    async def _recover(self, ending: Ending, last_words: str) -> None:
        """A request that the server may have acted on is never sent again."""
        unseen = self.waiting.get(ending.unseen["id"]) if ending.unseen else None
        is_retried = False
        if unseen and not unseen.is_second_try and not unseen.is_replay:
            unseen.is_sent = False
            unseen.is_second_try = self.will_restart = is_retried = True
        theirs = [request for request in self.waiting.values() if not request.is_replay]
        lost = [request for request in theirs if request.is_sent or not self.will_restart]
        self.waiting = {request.message["id"]: request for request in theirs if request not in lost}
        self._queue = deque(request.message for request in self.waiting.values())
        abandoned, self._servers_requests = self._servers_requests, set()
        self.transport, self._awaited, self.is_up = None, None, False
        if self.will_restart:
            self.start_now()
        if lost or not is_retried:
            await self._listener.ended(ending.cause, last_words, lost)
        for name in abandoned:
            await self._listener.hear(jsonrpc.notification(CANCELLED, requestId=name), None)

    def _enqueue(self, message: Message) -> None:
        self._queue.append(message)
        self._has_news.set()

    async def _take(self) -> Message:
        while not self._queue or (self._awaited and "method" in self._queue[0]):
            self._has_news = trio.Event()
            await self._has_news.wait()
        message = self._queue.popleft()
        if "method" in message and "id" in message and (request := self.waiting.get(message["id"])):
            request.is_sent = True
            if request.is_replay and message["method"] in (INITIALIZE, DISCOVER, LIST_TOOLS):
                self._awaited = request
        return message

    async def _hear(self, message: Message, line: bytes | None) -> None:
        name = as_id(message.get("id"))
        request = self.waiting.get(name) if name is not None and "method" not in message else None
        if not request or not request.is_sent:
            if "method" in message and name is not None:
                self._servers_requests.add(name)
            return await self._listener.hear(message, line)
        method = request.message["method"]
        if "error" in message and (method == INITIALIZE or (method == DISCOVER and request.is_replay)):
            # A slow server answers a probe that the harness has given up on, and then keeps to the newer version.
            unseen = request.message if self._has_answered_probe else None
            self._refusal = Ending(f"refused the handshake: {table(message, 'error').get('message')}", unseen)
            return self._running.cancel()
        del self.waiting[request.message["id"]]
        self._has_answered_probe |= method == DISCOVER and "result" in message
        if "result" in message and not self.is_up:
            self.is_up, self._running.deadline = True, math.inf
        if request is self._awaited:
            self._awaited = None
            self._has_news.set()
        return await request.on_answer(message, line)
