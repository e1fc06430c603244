"""One inotify instance for the keepers of all of a seat's servers, since Linux gives a user only 128."""

import os
import socket

import trio

from supervisor.base import kernel

_MAX_BYTES = 4096


class FileEvents:
    """Each keeper adds its own watches to the instance. The service reads it, and sends every keeper a copy."""

    def __init__(self) -> None:
        self._instance: int | None = None
        self._is_open = trio.Event()
        self._keepers: list[socket.socket] = []

    def subscribe(self) -> tuple[int, int] | None:
        """Two descriptors for the caller to close: the instance, and a socket that gets its events."""
        if self._instance is None:
            try:
                self._instance = kernel.call("inotify_init1", os.O_CLOEXEC)
            except OSError:
                return None
            self._is_open.set()
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        ours.setblocking(False)
        self._keepers.append(ours)
        return os.dup(self._instance), theirs.detach()

    async def relay(self) -> None:
        await self._is_open.wait()
        assert self._instance is not None
        try:
            while True:
                await trio.lowlevel.wait_readable(self._instance)
                self._send(os.read(self._instance, _MAX_BYTES))
        finally:
            os.close(self._instance)
            for keeper in self._keepers:
                keeper.close()

    def _send(self, events: bytes) -> None:
        for keeper in list(self._keepers):
            try:
                keeper.send(events)
            except OSError:  # it has ended, or has fallen behind and will now open an instance of its own
                self._keepers.remove(keeper)
                keeper.close()
