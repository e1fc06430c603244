"""The ports that cross a seat's network namespace: `port:N` leads in, and a live `net:localhost:N` leads out."""

import socket
from collections.abc import Awaitable, Callable
from functools import partial

import trio

from policies.errors import cause_of
from policies.sandbox.domains import listening_ports
from policies.sandbox.grants import PORT_PREFIX, ports_in
from supervisor.base import channel
from supervisor.dispatch import calls
from supervisor.keeper.grants import seat_sockets
from supervisor.keeper.holdings import Holdings
from supervisor.keeper.proxy.streams import relay

Handler = Callable[[trio.SocketStream], Awaitable[None]]
Accept = Callable[..., Awaitable[None]]

_BATCH = 32
_RETRY_SECONDS = 2
# A server that listens on `localhost` may have taken either.
_LOOPBACKS = ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"))


class PortBridges:
    def __init__(self, holdings: Holdings, namespace: int, proxy_socket: int, forward: Handler, accept: Accept) -> None:
        """`forward` takes a connection from the seat to the machine. `accept` serves a listening descriptor."""
        self._holdings = holdings
        self._namespace, self._proxy_socket = namespace, proxy_socket
        self._forward, self._accept = forward, accept
        self._open: dict[str, trio.CancelScope] = {}
        self._spare: dict[int, list[socket.socket]] = {socket.AF_INET: [], socket.AF_INET6: []}
        self._following, self._making = trio.Lock(), trio.Lock()

    async def keep(self, nursery: trio.Nursery) -> None:
        while True:
            with trio.move_on_after(_RETRY_SECONDS if await self.follow(nursery) else float("inf")):
                await self._holdings.next_change()

    async def follow(self, nursery: trio.Nursery) -> dict[str, str]:
        """Listen where the seat's grants say, and nowhere else. Returns what went wrong."""
        async with self._following:
            reach, spec = self._holdings.reach, self._holdings.seat["plan"]["sandbox"]
            assert spec
            outward = set(listening_ports(reach["network"])[1:]) - set(spec["ports"])
            wanted = {f"{PORT_PREFIX}{port}": port for port in ports_in(reach["grants"])}
            wanted |= {f"net:localhost:{port}": port for port in outward}
            for grant in self._open.keys() - wanted.keys():
                self._open.pop(grant).cancel()
            troubles = {}
            for grant in wanted.keys() - self._open.keys():
                try:
                    await self._listen(nursery, grant, wanted[grant])
                except OSError as error:
                    side = "this machine" if grant.startswith(PORT_PREFIX) else "the seat"
                    troubles[grant] = f"{grant} waits for that port on {side} ({cause_of(error)})"
            self._holdings.note_troubles(sorted(troubles.values()))
            return troubles

    async def _listen(self, nursery: trio.Nursery, grant: str, port: int) -> None:
        leads_in = grant.startswith(PORT_PREFIX)
        listener = socket.socket() if leads_in else await self._seats_socket(socket.AF_INET)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(("127.0.0.1", port))
            listener.listen(socket.SOMAXCONN)
        except OSError:
            listener.close()
            raise
        self._open[grant] = scope = trio.CancelScope()

        async def serve() -> None:
            with scope:
                handler = partial(self._lead_in, grant, port) if leads_in else self._forward
                await self._accept(listener.detach(), handler=handler)

        nursery.start_soon(serve)

    async def _lead_in(self, grant: str, port: int, client: trio.SocketStream) -> None:
        with self._holdings.as_long_as(partial(self._holdings.holds, grant)):
            for family, address in _LOOPBACKS:
                with trio.socket.from_stdlib_socket(await self._seats_socket(family)) as server:
                    try:
                        await server.connect((address, port))
                    except ConnectionRefusedError:
                        continue
                    await relay(client, trio.SocketStream(server))
                    break

    async def _seats_socket(self, family: int) -> socket.socket:
        async with self._making:
            if not self._spare[family]:
                passed = {"namespace": self._namespace, "member": self._proxy_socket}
                ours, theirs = socket.socketpair()
                with ours, theirs:
                    channel.send(ours.fileno(), calls.to(seat_sockets.make, **passed, family=family, count=_BATCH))
                    command, descriptors = calls.command_for(0), list[int]()
                    done = await trio.run_process(command, stdin=theirs, pass_fds=[*passed.values()], check=False)
                    if done.returncode:
                        raise OSError("no socket could be made in the seat")
                    channel.receive(ours.fileno(), descriptors)
                self._spare[family] = [socket.socket(fileno=each) for each in descriptors]
            return self._spare[family].pop()
