"""git's pkt-line framing: four hexadecimal digits of length, which count themselves, and then the data."""

import re
from collections.abc import Iterable
from typing import IO

from policies.errors import Failure

FLUSH = b"0000"
RESPONSE_END = b"0002"
MAX_DATA_BYTES = 65515
_MAX_PACKET_BYTES = 65520
_LENGTH = re.compile(rb"[0-9a-fA-F]{4}")


def read_packet(stream: IO[bytes]) -> bytes:
    """One packet with its length. Raises EOFError at the stream's end."""
    head = stream.read(4)
    if len(head) == 4 and not _LENGTH.fullmatch(head):
        raise Failure(f"expected git's protocol, and got {head.decode(errors='replace')!r}; check the remote's shell")
    length = max(4, int(head, 16)) if len(head) == 4 else 4
    if len(packet := head + stream.read(length - 4)) < length:
        raise EOFError("the other side has gone")
    return packet


def read_lines(stream: IO[bytes], most_bytes: int | None = None) -> list[bytes]:
    """The data of each packet up to the next flush."""
    lines, size = [], 0
    while (packet := read_packet(stream)) != FLUSH:
        if packet[4:8] == b"ERR ":  # it may stand in any packet's place, and no flush follows
            raise Failure(f"remote error: {packet[8:].decode(errors='replace').strip()}")
        lines.append(packet[4:])
        if most_bytes and (size := size + len(packet)) > most_bytes:
            raise Failure("this request is too large; push fewer refs at a time")
    return lines


def packet_of(data: bytes) -> bytes:
    if len(data) > _MAX_PACKET_BYTES - 4:  # a fifth digit of length would be read as data
        raise Failure("a line of this request is too long for git's protocol; use shorter names")
    return b"%04x%s" % (len(data) + 4, data)


def framed(lines: Iterable[bytes]) -> bytes:
    return b"".join(map(packet_of, lines)) + FLUSH


def send(stream: IO[bytes], data: bytes) -> None:
    stream.write(data)
    stream.flush()
