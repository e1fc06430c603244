"""A WebSocket to a token's host. The server's messages are masked, also where a secret lies across two frames."""

from collections.abc import Collection

import trio
from wsproto.frame_protocol import Frame, FrameProtocol, Opcode, ParseFailed

from supervisor.keeper.proxy.masking import Mask
from supervisor.keeper.proxy.streams import pump


async def relay(
    client: trio.abc.Stream, from_client: bytes, server: trio.abc.Stream, from_server: bytes, secrets: Collection[bytes]
) -> None:
    """`from_client` and `from_server` have been read already."""
    await server.send_all(from_client)
    async with trio.open_nursery() as nursery:

        async def send() -> None:
            await pump(client, server)
            nursery.cancel_scope.cancel()

        nursery.start_soon(send)
        await _pass_frames(server, from_server, client, Mask(secrets))
        nursery.cancel_scope.cancel()


async def _pass_frames(server: trio.abc.Stream, data: bytes, client: trio.abc.Stream, mask: Mask) -> None:
    reader, writer = FrameProtocol(client=True, extensions=[]), FrameProtocol(client=False, extensions=[])
    while True:
        reader.receive_bytes(data)
        try:
            for frame in reader.received_frames():
                await client.send_all(_masked(frame, writer, mask))
        except ParseFailed:
            return
        if not (data := bytes(await server.receive_some())):
            return


def _masked(frame: Frame, writer: FrameProtocol, mask: Mask) -> bytes | bytearray:
    payload = frame.payload
    if isinstance(payload, tuple):
        return writer.close(payload[0], mask.whole(payload[1].encode()).decode() or None)
    data = payload.encode() if isinstance(payload, str) else bytes(payload)
    if frame.opcode in (Opcode.PING, Opcode.PONG):
        return (writer.ping if frame.opcode is Opcode.PING else writer.pong)(mask.whole(data))
    data = b"".join(mask.feed(data)) + (mask.finish() if frame.message_finished else b"")
    return writer.send_data(data.decode() if isinstance(payload, str) else data, frame.message_finished)
