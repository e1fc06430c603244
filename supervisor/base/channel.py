"""Carrying `messages` between our processes: a length, then JSON, which is safe to read from a hostile seat."""

import os

from policies import IS_MACOS
from policies.errors import Failure, UsageError, cause_of
from supervisor.base.system import as_json, write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from supervisor.base.messages import KeeperMessage

HEADER_BYTES = 4
MAX_SEAT_BYTES = 17 << 20
_SMALL_BYTES = 1 << 18
_MAX_DESCRIPTORS = 64
# On macOS descriptors and the bytes sent with them have to fit the socket's 8 KB together.
_MAX_BESIDE_DESCRIPTORS = 1024
_NO_ANSWER = (
    "the keeper did not answer; check the limit on processes (ulimit -u) and see acompose ps, or start a new seat"
)


def _tagged(value: object) -> object:
    """Spell out the two types that JSON lacks."""
    if isinstance(value, dict):
        return {key: _tagged(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_tagged(item) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    return {"$bytes": value.hex()} if isinstance(value, bytes) else value


class _Decoding:
    """The settings that the C part of `json` reads from a decoder."""

    strict, object_pairs_hook, array_hook = True, None, None
    parse_int, parse_float, parse_constant = int, float, float

    @staticmethod
    def object_hook(value: "dict[str, Any]") -> object:
        if "$tuple" in value:
            return tuple(value["$tuple"])
        return bytes.fromhex(value["$bytes"]) if "$bytes" in value else value


def encode(value: object) -> bytes:
    return as_json(_tagged(value)).encode()


def decode(data: bytes) -> "Any":
    from supervisor.base.cpython import json

    try:
        scan: Any = json.make_scanner(_Decoding)  # type: ignore[arg-type]
    except (AttributeError, TypeError):  # a later Python reads a setting that is not there yet
        from json import JSONDecoder

        scan = JSONDecoder(object_hook=_Decoding.object_hook).raw_decode
    try:
        return scan(data.decode(), 0)[0]
    except Exception:  # the scanner has several ways to fail, and they differ between Pythons
        raise EOFError("the other side sent a malformed message") from None


def frame(value: object) -> bytes:
    body = encode(value)
    return len(body).to_bytes(HEADER_BYTES) + body


def send(channel: int, value: object, descriptors: "Sequence[int]" = ()) -> None:
    data = frame(value)
    if descriptors:
        from supervisor.base.cpython import socket

        connection = socket.socket(fileno=channel)
        rights = b"".join([each.to_bytes(4, "little") for each in descriptors])
        start = data[:_MAX_BESIDE_DESCRIPTORS]
        try:
            data = data[connection.sendmsg([start], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)]) :]
        finally:
            connection.detach()
    write_all(channel, data)


def receive(channel: int, descriptors: list[int] | None = None, limit: int | None = None) -> "Any":
    """Raises EOFError at the end, and for a message that is malformed or too long. Descriptors go into the list."""
    start = b""
    if descriptors is not None:
        from supervisor.base.cpython import socket

        connection = socket.socket(fileno=channel)
        try:
            start, extras, _, _ = connection.recvmsg(1, socket.CMSG_SPACE(4 * _MAX_DESCRIPTORS))
        finally:
            connection.detach()
        descriptors += [number for _, _, rights in extras for number in memoryview(rights).cast("i")]
        for number in descriptors:
            os.set_inheritable(number, False)
    length = int.from_bytes(start + _read_exactly(channel, HEADER_BYTES - len(start)))
    if limit and length > limit:
        raise EOFError(f"a message may have at most {limit:,} bytes")
    data = _read_exactly(channel, length)
    if limit and length > _SMALL_BYTES:
        from supervisor.base.json_shape import MAX_VALUES, count_values

        if count_values(data, MAX_VALUES) > MAX_VALUES:
            raise EOFError(f"a message may have at most {MAX_VALUES:,} values")
    return decode(data)


def _read_exactly(channel: int, count: int) -> bytes:
    parts = []
    while count:
        parts.append(os.read(channel, count))
        if not parts[-1]:
            raise EOFError("the other side has gone")
        count -= len(parts[-1])
    return b"".join(parts)


def tell(keeper: int, message: "KeeperMessage", descriptors: "Sequence[int]" = ()) -> None:
    try:
        send(keeper, message, descriptors)
    except OSError:
        raise Failure(_NO_ANSWER) from None
    # macOS can lose a socket that its sender closes before it has been received, and a hand-off is about to exec.
    if IS_MACOS and descriptors and "kind" in message:
        ask(keeper, {"kind": "confirm"})


def ask(keeper: int, message: "KeeperMessage", descriptors: "Sequence[int]" = ()) -> "Any":
    """Return the value that the keeper gives to `answer`, or raise its failure."""
    tell(keeper, message, descriptors)
    try:
        reply = receive(keeper)
    except (OSError, EOFError):
        raise Failure(_NO_ANSWER) from None
    if "failure" in reply:
        raise (UsageError if reply["is_usage"] else Failure)(reply["failure"])
    return reply["value"]


def answer(channel: int, work: "Callable[[], object]") -> None:
    try:
        value = work()
    except Failure as failure:
        send_failure(channel, failure)
    except OSError as error:
        send_failure(channel, Failure(f"the keeper could not do that: {error.strerror}; try again"))
    else:
        send(channel, {"value": value})


def send_failure(channel: int, failure: Failure) -> None:
    send(channel, {"failure": cause_of(failure), "is_usage": isinstance(failure, UsageError)})


def listen(path: str) -> int:
    """Make a socket that listens at `path`."""
    listener = _at(path, "bind")
    listener.listen()
    return int(listener.detach())


def listen_in(directory: int, name: str) -> int:
    """The same on Linux, in an open directory, in place of a socket that an earlier process left there."""
    try:
        os.unlink(name, dir_fd=directory)
    except FileNotFoundError:
        pass
    return listen(f"/proc/self/fd/{directory}/{name}")


def connect(path: str, seconds: float | None = None) -> int:
    connection = _at(path, "connect", seconds)
    connection.setblocking(True)
    return int(connection.detach())


def _at(path: str, action: str, seconds: float | None = None) -> "Any":
    """Act on a new socket from within its directory, since a whole path may be too long for an address."""
    from supervisor.base.cpython import socket

    directory, _, name = path.rpartition("/")
    made, here = socket.socket(socket.AF_UNIX), os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
    try:
        os.chdir(directory)
        made.settimeout(seconds)
        getattr(made, action)(name)
        return made
    finally:
        os.fchdir(here)
        os.close(here)
