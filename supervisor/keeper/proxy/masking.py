"""Keeping real values out of answers. A mask is as long as what it covers, so lengths and ranges stay true."""

import base64
import json
import zlib
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

from policies.errors import Failure
from supervisor.keeper.proxy.streams import CHUNK

# Anything shorter occurs in downloads by chance, and a mask there would damage them.
SHORTEST = 8
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def spellings(value: bytes) -> set[bytes]:
    """How a server may repeat a value: as it is, escaped for a URL or for JSON, or anywhere inside base64."""
    in_json = json.dumps(value.decode(errors="replace"))[1:-1].encode()
    found = {value, quote(value, safe="").encode(), quote(value).encode(), quote_plus(value).encode()}
    found |= {in_json, in_json.replace(b"/", b"\\/")}
    for offset in range(3):
        # Only the characters that depend on nothing before or after the value.
        start, end = (offset * 8 + 5) // 6, (offset + len(value)) * 8 // 6
        found |= {encode(bytes(offset) + value)[start:end] for encode in (base64.b64encode, base64.urlsafe_b64encode)}
    return found if len(value) >= SHORTEST else set()


class Mask:
    """Masks one stream. It holds back only an end that could be the start of a secret."""

    def __init__(self, secrets: Iterable[bytes]) -> None:
        self._secrets = sorted(secrets, key=len, reverse=True)
        self.held = b""

    def whole(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, b"*" * len(secret))
        return data

    def feed(self, data: bytes) -> Iterator[bytes]:
        data = self.held + data
        cut = min((_start_of_unfinished(data, secret) for secret in self._secrets), default=len(data))
        while cut < len(data) and (across := self._start_of_one_across(data, cut)) is not None:
            cut = across
        self.held = data[cut:]
        yield self.whole(data[:cut])

    def finish(self) -> bytes:
        held, self.held = self.held, b""
        return self.whole(held)

    def _start_of_one_across(self, data: bytes, cut: int) -> int | None:
        starts = (data.find(each, max(0, cut - len(each) + 1), cut + len(each) - 1) for each in self._secrets)
        return next((start for start in starts if start >= 0), None)


def _start_of_unfinished(data: bytes, secret: bytes) -> int:
    start = data.find(secret[0], max(0, len(data) - len(secret) + 1))
    while start >= 0 and not secret.startswith(data[start:]):
        start = data.find(secret[0], start + 1)
    return len(data) if start < 0 else start


class UnpackingMask(Mask):
    """Takes a compressed stream, and gives what it holds."""

    def __init__(self, secrets: Iterable[bytes]) -> None:
        super().__init__(secrets)
        self._unpacker = zlib.decompressobj(_GZIP_OR_ZLIB)
        self._is_whole = True

    def feed(self, data: bytes) -> Iterator[bytes]:
        for piece in self._unpacked(data):
            yield from super().feed(piece)

    def finish(self) -> bytes:
        if not self._is_whole:
            raise Failure("the compressed answer ends too early")
        return super().finish()

    def _unpacked(self, data: bytes) -> Iterator[bytes]:
        """In pieces, since a little may unpack to a great deal."""
        piece = b""
        while data or len(piece) == CHUNK:
            try:
                yield (piece := self._unpacker.decompress(data, CHUNK))
            except zlib.error:
                raise Failure("the answer is not compressed as it says") from None
            self._is_whole, data = self._unpacker.eof, self._unpacker.unconsumed_tail
            if self._is_whole:  # another member may follow
                data, piece, self._unpacker = self._unpacker.unused_data, b"", zlib.decompressobj(_GZIP_OR_ZLIB)


class WatchingMask(UnpackingMask):
    """For a client that wants a compressed file as it is. That cannot be masked, so a secret in it ends the answer."""

    _waiting = b""

    def whole(self, data: bytes) -> bytes:
        if super().whole(data) != data:
            raise Failure("the compressed answer holds a token")
        return data

    def feed(self, data: bytes) -> Iterator[bytes]:
        self._waiting += data
        for _ in super().feed(data):
            yield b""
        if not self.held:
            waiting, self._waiting = self._waiting, b""
            yield waiting

    def finish(self) -> bytes:
        super().finish()
        return self._waiting
