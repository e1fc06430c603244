"""Reading, relaying and refusing on a connection."""

import h11
import trio

from policies.errors import Failure

# Under 128 KiB, from which on malloc maps fresh pages for each buffer.
CHUNK = 100_000
MAX_HEAD_BYTES = 65536
PATIENCE_SECONDS = 30
ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"

Headers = list[tuple[bytes, bytes]]


class Refusal(Failure):
    """Its explanation is logged, so it never quotes a URL or a header."""

    def __init__(self, status: int, explanation: str) -> None:
        self.status = status
        self.explanation = explanation


async def next_event(connection: h11.Connection, stream: trio.abc.Stream) -> object:
    while (event := connection.next_event()) is h11.NEED_DATA:
        connection.receive_data(bytes(await stream.receive_some(CHUNK)))
    return event


def with_one_length(request: h11.Request) -> Headers:
    """With both a length and chunks, the next hop might see a second request in the body."""
    is_chunked = any(name == b"transfer-encoding" for name, _ in request.headers)
    return [each for each in request.headers.raw_items() if not (is_chunked and each[0].lower() == b"content-length")]


def value_of(headers: Headers, name: bytes) -> bytes:
    return b",".join(value for each, value in headers if each.lower() == name)


def without(headers: Headers, *names: bytes) -> Headers:
    return [header for header in headers if header[0].lower() not in names]


async def refuse(client: trio.abc.Stream, refusal: Refusal) -> None:
    # In the status line too: of a failed CONNECT, most clients show nothing else.
    text = " ".join(f"agent-compose: {refusal.explanation}".split()).encode("ascii", "replace")
    head = b"HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nConnection: close\r\n" % (refusal.status, text)
    if refusal.status == 407:  # git sends the password only when it is asked for
        head += b'Proxy-Authenticate: Basic realm="seat"\r\n'
    await client.send_all(head + b"Content-Length: %d\r\n\r\n%s\n" % (len(text) + 1, text))


async def relay(client: trio.abc.Stream, server: trio.abc.Stream) -> None:
    async with trio.open_nursery() as nursery:
        nursery.start_soon(pump, client, server)
        nursery.start_soon(pump, server, client)


async def pump(source: trio.abc.Stream, sink: trio.abc.Stream) -> None:
    while data := await source.receive_some(CHUNK):
        await sink.send_all(data)
    if isinstance(sink, trio.SocketStream):
        await sink.send_eof()
