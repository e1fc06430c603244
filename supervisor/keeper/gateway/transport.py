"""What the gateway needs of a transport."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

from supervisor.keeper.gateway.jsonrpc import Message

Take = Callable[[], Awaitable[Message]]
"""Waits for the next message to send to the server."""
Hear = Callable[[Message, bytes | None], Awaitable[None]]
"""Is given each message of the server's, and its original line if that can be passed on unchanged."""


class Ending(NamedTuple):
    cause: str
    """Such as "exited with status 1". It is shown after the server's name."""
    unseen: Message | None = None
    """A request that was refused unread, as when a session has expired. It is safe to send to the next run."""


class Transport(Protocol):
    """One run of a server's process, or one session with a remote server."""

    @property
    def last_words(self) -> str:
        """The end of what the server printed besides its messages. It may hold secrets."""

    async def run(self, take: Take, hear: Hear) -> Ending:
        """Carry messages until the server ends. However this returns, nothing of the server is left running."""
