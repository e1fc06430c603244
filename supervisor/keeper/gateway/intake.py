"""Reading what a seat sends to the gateway, which may be anything, in a bounded amount of memory."""

import contextlib
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any

import trio

from supervisor.base.json_shape import MAX_VALUES
from supervisor.keeper.gateway import jsonrpc, tool_calls
from supervisor.keeper.gateway.jsonrpc import INVALID_REQUEST, PARSE_ERROR, Message, as_id, table

MAX_HELD_BYTES = 2 * jsonrpc.MAX_BYTES
# What a message takes besides its text: for itself and the gateway's notes on it, and for each value in it.
_BYTES_A_MESSAGE, _BYTES_A_VALUE = 4096, 100


@dataclass(eq=False)
class Share:
    """The memory that one connection's messages take."""

    budget: "Budget"
    close: Callable[[], None]
    held: int = 0

    def add(self, count: int) -> None:
        self.held += count
        if count > 0:
            self.budget.enforce()


class Budget:
    """Bounds what all of a seat's connections hold together, by closing the one that holds the most."""

    def __init__(self) -> None:
        self._shares: set[Share] = set()

    @contextlib.contextmanager
    def share(self, close: Callable[[], None]) -> Iterator[Share]:
        self._shares.add(share := Share(self, close))
        try:
            yield share
        finally:
            self._shares.discard(share)

    def enforce(self) -> None:
        if sum(share.held for share in self._shares) > MAX_HELD_BYTES:
            self._shares.remove(largest := max(self._shares, key=lambda share: share.held))
            largest.close()


class _Held(dict[str, Any]):
    """A message that counts for as long as anything keeps it: a queue, a subscription or a request in flight."""


async def messages_from(
    harness: trio.abc.ReceiveStream, share: Share, refuse: Callable[[Message], Awaitable[None]]
) -> AsyncGenerator[Message, None]:
    """Each well-formed message. Anything else gets its error through `refuse`."""
    try:
        async with contextlib.aclosing(jsonrpc.lines_of(harness, share.add)) as lines:
            async for line in lines:
                try:
                    values, count = jsonrpc.parse(line, MAX_VALUES) if line.strip() else ([], 0)
                except jsonrpc.TooLarge as excess:
                    await refuse(jsonrpc.error({}, INVALID_REQUEST, f"The gateway takes no message {excess}."))
                    continue
                except ValueError:
                    await refuse(jsonrpc.error({}, PARSE_ERROR, "That is not JSON."))
                    continue
                size = _BYTES_A_MESSAGE + (len(line) + count * _BYTES_A_VALUE) // max(len(values), 1)
                del line
                values.reverse()
                while values:
                    await trio.lowlevel.checkpoint_if_cancelled()  # the budget may have closed this connection
                    if jsonrpc.is_message(values[-1]) and not tool_calls.is_ambiguous(values[-1]):
                        yield _held(values.pop(), share, size)
                    else:
                        name = as_id(table(values[-1]).get("id")) if "method" in table(values[-1]) else None
                        values.pop()
                        await refuse(jsonrpc.error({"id": name}, INVALID_REQUEST, "That is no well-formed request."))
    except jsonrpc.TooLarge as excess:
        await refuse(jsonrpc.error({}, INVALID_REQUEST, f"The gateway takes no message {excess}."))


def _held(message: Message, share: Share, size: int) -> Message:
    held = _Held(message)
    share.add(size)
    weakref.finalize(held, share.add, -size)
    return held
