"""Messages between a hand-off or a seat and its keeper: a length, then fields with NUL between them."""

import os

from supervisor.base.system import write_all

MAX_MESSAGE_BYTES = 8 << 20
_MAX_DESCRIPTORS = 64


def status_path(state: str, launch_id: str) -> str:
    """The file in which a seat's keeper says how it is."""
    return f"{state}/running/{launch_id}.keeper"


def send_bytes(channel: int, body: bytes, descriptors: "list[int] | None" = None) -> None:
    data = len(body).to_bytes(4) + body
    if descriptors:
        from supervisor.base.cpython import socket

        connection = socket.socket(fileno=channel)
        rights = b"".join([each.to_bytes(4, "little") for each in descriptors])
        try:
            data = data[connection.sendmsg([data], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)]) :]
        finally:
            connection.detach()
    write_all(channel, data)


def send(channel: int, *fields: str, descriptors: "list[int] | None" = None) -> None:
    send_bytes(channel, os.fsencode("\0".join(fields)), descriptors)


def _read_exactly(channel: int, count: int) -> bytes:
    parts = []
    while count:
        parts.append(os.read(channel, count))
        if not parts[-1]:
            raise EOFError("the other side has gone")
        count -= len(parts[-1])
    return b"".join(parts)


def receive_bytes(channel: int, descriptors: "list[int] | None" = None) -> bytes:
    """Raises EOFError at the end, and for a message past the limit. Descriptors are accepted only into a list."""
    start = b""
    if descriptors is not None:
        from supervisor.base.cpython import socket

        connection = socket.socket(fileno=channel)
        try:
            start, extras, _, _ = connection.recvmsg(1, socket.CMSG_SPACE(4 * _MAX_DESCRIPTORS))
        finally:
            connection.detach()
        descriptors += [number for _, _, rights in extras for number in memoryview(rights).cast("i")]
    length = int.from_bytes(start + _read_exactly(channel, 4 - len(start)))
    if length > MAX_MESSAGE_BYTES:
        raise EOFError(f"a message may have at most {MAX_MESSAGE_BYTES:,} bytes")
    return _read_exactly(channel, length)


def receive(channel: int, descriptors: "list[int] | None" = None) -> list[str]:
    return os.fsdecode(receive_bytes(channel, descriptors)).split("\0")
