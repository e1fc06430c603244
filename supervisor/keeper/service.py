"""The keeper's trio service: the proxy, the seat's socket, which can only ask, and the control socket.

After an upgrade an older idle loop starts this, so `serve` must go on accepting the arguments that it takes today.
"""

import contextlib
import hmac
import math
import os
import resource
from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

import h11
import trio

from policies import IS_MACOS
from policies.errors import Failure
from policies.sandbox.grants import CLIPBOARD_DISPLAY
from supervisor.base import channel, macos
from supervisor.base.keeper_client import git_address
from supervisor.base.messages import Greeting, SeatPlaces, ServiceStatus, checked
from supervisor.base.plans import gateway_of, has_clipboard_display
from supervisor.base.seat_state import SeatState
from supervisor.dispatch import calls
from supervisor.keeper import faults, frames, request_process, requests
from supervisor.keeper.attended import is_attended
from supervisor.keeper.gateway.gateway import Gateway
from supervisor.keeper.git_broker import door as git_door
from supervisor.keeper.grants.desk import Desk
from supervisor.keeper.grants.late_tokens import LateTokens
from supervisor.keeper.grants.ports import Handler, PortBridges
from supervisor.keeper.holdings import Holdings
from supervisor.keeper.status import Status

if TYPE_CHECKING:
    from supervisor.keeper.proxy.server import Proxy

_LIFELINE = 0
_MAX_CONNECTIONS = 4096
_MAX_REQUESTS = 32
_MAX_AT_A_DOOR = 40
_MAX_PASTES = 4
_MAX_MCP_CONNECTIONS = 256
# For the two doors, name look-ups, imports and the logs.
_SPARE_DESCRIPTORS = 200
_MAX_GREETING_BYTES = 1024
_RETRY_SECONDS = 0.1
_ROUND_SECONDS = 5
_IDLE_SECONDS = 120
_NO_PLACES: SeatPlaces = {"namespace": None, "directory": None, "pipe": None}
# What a peer can cause is no fault of ours. It is not logged, since it may quote a header.
_PEERS_DOING = (OSError, EOFError, Failure, h11.ProtocolError, trio.BrokenResourceError, trio.TooSlowError)


def serve(
    seat: SeatState,
    ports: list[int],
    seat_socket: int | None,
    control_socket: int | None,
    control_key: str,
    gateway: tuple[int, str] | None = None,
    terminal: int = -1,
    places: SeatPlaces = _NO_PLACES,
) -> None:
    """`ports` are listening sockets inside the seat: the proxy's, then one for each forwarded port."""
    for descriptor in filter(None, (places["namespace"], places["directory"], places["pipe"])):
        os.set_inheritable(descriptor, False)
    sockets = ports, seat_socket, control_socket, gateway
    if faults.attempt(seat, "serve", lambda: trio.run(Service(seat, control_key, terminal, places).run, *sockets)):
        os._exit(1)


class Service:
    def __init__(self, seat: SeatState, control_key: str, terminal: int, places: SeatPlaces) -> None:
        self._seat = seat
        self._places = places
        self._control_key = control_key
        self._holdings = Holdings(seat, places["namespace"], partial(os.write, _LIFELINE, b"\0"))
        self._gateway = Gateway(seat, gateway_of(seat["plan"]), Status(seat, terminal).say)
        self._terminal = terminal
        self._requests: list[str] = []
        self._clients = 0
        self._last_served = -math.inf
        self._users_open_files, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = min(hard, macos.OPEN_MAX) if IS_MACOS else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
        self._capacity = min(_MAX_CONNECTIONS, max(most // 8, (most - _SPARE_DESCRIPTORS) // 2))  # each needs two
        self._connections = trio.Semaphore(self._capacity)

    @cached_property
    def _proxy(self) -> "Proxy":
        from supervisor.keeper.proxy.server import Proxy  # most seats have none, and their harness waits for us

        return Proxy(self._seat, self._holdings)

    async def run(
        self, ports: list[int], seat_socket: int | None, control_socket: int | None, gateway: tuple[int, str] | None
    ) -> None:
        async with trio.open_nursery() as nursery:
            listen = partial(self._listen, nursery)
            tokens = LateTokens(self._seat, self._places["directory"], lambda: self._proxy, listen)
            with contextlib.suppress(Failure):  # it has work only in a service that was started again
                await tokens.prepare(self._holdings.reach)
            for port in ports:
                listen(port, self._proxy.serve if port == ports[0] else self._proxy.forward)
            self._offer_clipboard(nursery)
            desk = Desk(self._holdings, self._places, self._ports(ports, nursery), tokens, nursery)
            serve_control = partial(self._serve_control, desk)
            for door, serve_door in ((seat_socket, self._serve_seat), (control_socket, serve_control)):
                if door is not None:
                    nursery.start_soon(self._accept, door, trio.Semaphore(_MAX_AT_A_DOOR), serve_door, nursery)
            if gateway:
                nursery.start_soon(self._gateway.file_events.relay)
                serve_harness = partial(_serve_harness, self._gateway, gateway[1])
                nursery.start_soon(
                    self._accept, gateway[0], trio.Semaphore(_MAX_MCP_CONNECTIONS), serve_harness, nursery
                )
            nursery.start_soon(self._follow_the_user, not (ports or gateway))
            os.write(_LIFELINE, b"\0")
            await trio.lowlevel.wait_readable(_LIFELINE)
            await self._gateway.close()
            os._exit(0)  # cancelling would kill the keepers of nested seats before they have cleaned up

    async def _follow_the_user(self, may_end: bool) -> None:
        """Keep the granter ready while an `allow` is likely. Otherwise it ends, and so does a service with no work."""
        holdings, can_get_ready = self._holdings, True
        while True:
            if can_get_ready and is_attended(self._seat, self._terminal):
                try:
                    _ = self._proxy  # loaded now, since granting a login needs it
                    await holdings.get_ready()
                except Failure:  # an `allow` will show the cause
                    can_get_ready = False
            await trio.sleep(_ROUND_SECONDS)
            long_ago = trio.current_time() - _IDLE_SECONDS
            if is_attended(self._seat, self._terminal) or holdings.is_busy or holdings.granter.last_asked > long_ago:
                continue
            holdings.granter.end()
            # A live grant, or the clipboard, may have a socket on which only this process listens.
            listens = holdings.record["changed"] or holdings.holds("clipboard")
            if may_end and not (listens or self._clients) and self._last_served < long_ago:
                os._exit(0)

    def _offer_clipboard(self, nursery: trio.Nursery) -> None:
        if (directory := self._places["directory"]) is not None and has_clipboard_display(self._seat["plan"]):
            from supervisor.keeper.grants import wayland

            serve_display = partial(wayland.serve, self._holdings, self._terminal)
            with contextlib.suppress(OSError):  # the seat has put a directory there
                display = channel.listen_in(directory, os.path.basename(CLIPBOARD_DISPLAY))
                nursery.start_soon(self._accept, display, trio.Semaphore(_MAX_PASTES), serve_display, nursery)

    def _listen(self, nursery: trio.Nursery, listener: int, handler: Handler) -> None:
        nursery.start_soon(self._accept, listener, self._connections, handler, nursery)

    def _ports(self, ports: list[int], nursery: trio.Nursery) -> PortBridges | None:
        if self._holdings.reach.get("network") is None or (namespace := self._places["namespace"]) is None:
            return None
        accept = partial(self._accept, room=self._connections, nursery=nursery)
        return PortBridges(self._holdings, namespace, ports[0], self._proxy.forward, accept)

    async def _accept(self, descriptor: int, room: trio.Semaphore, handler: Handler, nursery: trio.Nursery) -> None:
        """Serve a listening socket until cancelled, and then close it. `room` bounds its open connections."""
        listener = trio.SocketListener(trio.socket.socket(fileno=descriptor))

        async def handle(client: trio.SocketStream) -> None:
            try:
                async with client:
                    await handler(client)
            except* _PEERS_DOING:
                pass
            except* Exception as bugs:
                faults.log(self._seat, "service", "connection failed", bugs)
            leave()

        def leave() -> None:
            room.release()
            self._clients, self._last_served = self._clients - 1, trio.current_time()

        async with listener:
            while True:
                await trio.lowlevel.wait_readable(descriptor)  # an idle socket takes no room
                await room.acquire()
                self._clients += 1
                try:
                    nursery.start_soon(handle, await listener.accept())
                except OSError:  # out of descriptors or memory; the connection waits its turn
                    leave()
                    await trio.sleep(_RETRY_SECONDS)

    async def _serve_seat(self, client: trio.SocketStream) -> None:
        """Hand the connection to a process of its own, which reads the request and answers it."""
        token = self._seat["token"]
        name = await _requested(client, token, dict.fromkeys(git_door.NAMES, git_address(token)))
        if name in git_door.NAMES:
            return await git_door.serve(self._seat, self._holdings, name, client)
        if name not in requests.NAMES or len(self._requests) >= _MAX_REQUESTS:
            return None
        asker = client.socket.fileno()
        call = calls.to(requests.serve, seat=self._seat, name=name, asker=asker, open_files=self._users_open_files)
        self._requests.append(name)
        try:
            await request_process.run(self._seat, name, call, asker)
        finally:
            self._requests.remove(name)

    async def _serve_control(self, desk: Desk, client: trio.SocketStream) -> None:
        match await _requested(client, self._control_key):
            case "status":
                await client.send_all(channel.frame({"value": self._status()}))
            case "answer":
                await desk.serve_user(client)

    def _status(self) -> ServiceStatus:
        return {
            "connections": self._capacity - self._connections.value,
            "requests": self._requests,
            "denied": list(self._proxy.denied),
            "servers": self._gateway.health(),
        }


async def _serve_harness(gateway: Gateway, key: str, client: trio.SocketStream) -> None:
    await gateway.serve(await _requested(client, key), client)


async def _requested(client: trio.SocketStream, key: str, other_keys: Mapping[str, str] = {}) -> str:
    """Read a greeting and nothing after it. Return the name of its request, if it has that request's key."""
    with trio.fail_after(requests.PATIENCE_SECONDS):
        greeting = checked(await frames.receive(client, _MAX_GREETING_BYTES), Greeting)
    if not hmac.compare_digest(os.fsencode(greeting["key"]), other_keys.get(greeting["request"], key).encode()):
        raise Failure("wrong key")
    return greeting["request"]
