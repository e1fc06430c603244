"""Reading one of `channel`'s messages in the service."""

from typing import Any

import trio

from supervisor.base import channel


async def receive(stream: trio.abc.ReceiveStream, limit: int) -> Any:
    """Read one message and nothing after it. Raises EOFError for one that is cut short, malformed or too long."""

    async def read(count: int) -> bytes:
        data = b""
        while len(data) < count <= limit and (more := await stream.receive_some(count - len(data))):
            data += more
        return data

    return channel.decode(await read(int.from_bytes(await read(channel.HEADER_BYTES))))
