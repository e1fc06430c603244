"""The clipboard's image, for a harness that asks a Wayland display for it and runs no `xclip`.

The socket leads to no display. It speaks only as much of wayland.xml and wlr-data-control-unstable-v1.xml as a paste
needs: each message is an object's id, its own length with an operation's number, and then the arguments.
"""

import array
import base64
import os
import socket
import struct

import trio

from supervisor.base.system import write_all
from supervisor.keeper.grants import clipboard
from supervisor.keeper.holdings import Holdings

_DISPLAY = 1
_GLOBALS = {1: ("wl_seat", 2), 2: ("zwlr_data_control_manager_v1", 1)}
_FIRST_ID_OF_OURS = 0xFF000000
_HEAD = struct.Struct("=II")
_MAX_MESSAGES = 32
_MAX_DESCRIPTORS = 4
_MAX_COPIED_BYTES = 1 << 20
_PATIENCE_SECONDS = 30


async def serve(holdings: Holdings, terminal: int, client: trio.SocketStream) -> None:
    """Without the grant or an image it hangs up, and the harness goes on as it does with no display."""
    if holdings.holds("clipboard"):
        with trio.fail_after(_PATIENCE_SECONDS):
            image = await clipboard.image(holdings)
            async with trio.open_nursery() as nursery:
                await _Display(client, image, terminal, nursery).run()


class _Display:
    def __init__(self, client: trio.SocketStream, image: bytes, terminal: int, nursery: trio.Nursery) -> None:
        self._client, self._image, self._terminal, self._nursery = client, image, terminal, nursery
        self._kinds = {_DISPLAY: "display"}
        self._descriptors: list[int] = []
        """Those that the client has sent, and no request has used yet."""

    async def run(self) -> None:
        try:
            for _ in range(_MAX_MESSAGES):
                target, word = _HEAD.unpack(await self._read(_HEAD.size))
                await self._obey(target, word & 0xFFFF, await self._read((word >> 16) - _HEAD.size))
        except (EOFError, ConnectionError, struct.error):
            return  # it may still be reading the image
        finally:
            for descriptor in self._descriptors:
                os.close(descriptor)

    async def _obey(self, target: int, operation: int, arguments: bytes) -> None:
        match self._kinds.get(target), operation:
            case "display", 0:  # sync
                await self._send(callback := _number(arguments), 0, 0)
                await self._send(_DISPLAY, 1, callback)
            case "display", 1:  # get_registry
                self._kinds[registry := _number(arguments)] = "registry"
                for name, (interface, version) in _GLOBALS.items():
                    await self._send(registry, 0, name, interface, version)
            case "registry", 0 if _number(arguments) in _GLOBALS:  # bind
                self._kinds[_number(arguments[-4:])] = _GLOBALS[_number(arguments)][0]
            case "zwlr_data_control_manager_v1", 1:  # get_data_device
                self._kinds |= {(device := _number(arguments)): "device", _FIRST_ID_OF_OURS: "offer"}
                await self._send(device, 0, _FIRST_ID_OF_OURS)
                await self._send(_FIRST_ID_OF_OURS, 0, "image/png")
                await self._send(device, 1, _FIRST_ID_OF_OURS)
            case "offer", 0 if self._descriptors:  # receive
                self._nursery.start_soon(self._paste, trio.lowlevel.FdStream(self._descriptors.pop()))
            case "device", 0:  # set_selection
                await self._copy(_number(arguments))
                raise EOFError

    async def _paste(self, pipe: trio.lowlevel.FdStream) -> None:
        """In a task of its own, since the client reads only once its next `sync` is answered."""
        async with pipe:
            await pipe.send_all(self._image)

    async def _copy(self, source: int) -> None:
        """The harness takes its copy for done, so do what it would with no display: ask the terminal to hold it."""
        reader, writer = os.pipe()
        async with trio.lowlevel.FdStream(reader) as pipe:
            try:
                await self._send(source, 0, "text/plain;charset=utf-8", descriptor=writer)
            finally:
                os.close(writer)
            text = b""
            while len(text) <= _MAX_COPIED_BYTES and (more := await pipe.receive_some()):
                text += more
        if os.isatty(self._terminal) and 0 < len(text) <= _MAX_COPIED_BYTES:
            sequence = b"\x1b]52;c;%s\a" % base64.b64encode(text)
            await trio.to_thread.run_sync(write_all, self._terminal, sequence, abandon_on_cancel=True)

    async def _read(self, count: int) -> bytes:
        data, room = b"", socket.CMSG_SPACE(4 * _MAX_DESCRIPTORS)
        while len(data) < count:
            more, extras, _, _ = await self._client.socket.recvmsg(count - len(data), room, socket.MSG_CMSG_CLOEXEC)
            self._descriptors += [each for _, _, rights in extras for each in array.array("i", rights)]
            if not more or len(self._descriptors) > _MAX_DESCRIPTORS:
                raise EOFError
            data += more
        return data

    async def _send(self, target: int, event: int, *arguments: int | str, descriptor: int | None = None) -> None:
        body = b"".join(map(_packed, arguments))
        message = _HEAD.pack(target, (_HEAD.size + len(body)) << 16 | event) + body
        rights = [] if descriptor is None else [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("=i", descriptor))]
        await self._client.send_all(message[await self._client.socket.sendmsg([message], rights) :])


def _number(arguments: bytes) -> int:
    return int(struct.unpack_from("=I", arguments)[0])


def _packed(argument: int | str) -> bytes:
    if isinstance(argument, int):
        return struct.pack("=I", argument)
    return struct.pack(f"=I{len(argument) // 4 * 4 + 4}s", len(argument) + 1, argument.encode())
