"""TLS over a stream. trio's own returns to the scheduler for each 16 KB record, which would slow large downloads."""

import contextlib
import ssl

import trio

from supervisor.keeper.proxy.streams import CHUNK


class TlsStream(trio.abc.Stream):
    """One task may send while another receives."""

    def __init__(self, line: trio.abc.Stream, context: ssl.SSLContext, host: str | None, early: bytes = b"") -> None:
        """This is the client of `host`, or with None the server. `early` has been read from the line already."""
        self._line = line
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._incoming.write(early)
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=host is None, server_hostname=host)
        self._sending = trio.StrictFIFOLock()

    async def shake_hands(self) -> "TlsStream":
        while True:
            try:
                self._tls.do_handshake()
            except ssl.SSLWantReadError:
                await self._flush()
                if not await self._fill():
                    raise ConnectionError("the connection was closed during the TLS handshake") from None
            else:
                await self._flush()
                return self

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        if data:
            self._tls.write(data)
            await self._flush()

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        """All that has arrived, whatever `max_bytes` says. HTTP's own lengths tell whether an end came too early."""
        while True:
            records: list[bytes] = []
            try:
                while record := self._tls.read(1 << 14):
                    records.append(record)
            except ssl.SSLWantReadError:
                if not records:
                    if not self._sending.locked():  # else the sender takes along what TLS has to answer
                        await self._flush()
                    if await self._fill():
                        continue
            except ssl.SSLZeroReturnError:
                pass
            return b"".join(records)

    async def wait_send_all_might_not_block(self) -> None:
        await self._line.wait_send_all_might_not_block()

    async def aclose(self) -> None:
        """Say that the end is meant. The line is its owner's to close."""
        with contextlib.suppress(ssl.SSLError):
            self._tls.unwrap()
        await self._flush()

    async def _fill(self) -> bool:
        return bool(self._incoming.write(await self._line.receive_some(CHUNK)))

    async def _flush(self) -> None:
        if self._outgoing.pending:
            async with self._sending:
                while self._outgoing.pending:
                    await self._line.send_all(self._outgoing.read())
