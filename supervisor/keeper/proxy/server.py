"""Taking a seat's connections, and judging each by what the seat holds at that moment."""

import base64
import contextlib
import hmac
from collections.abc import AsyncIterator
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

import h11
import trio

from policies.errors import BadInput
from policies.sandbox import domains
from policies.sandbox.grants import NETWORK_PREFIX
from supervisor.base import audit_log
from supervisor.base.seat_state import SeatState
from supervisor.base.stand_ins import PROXY_USER
from supervisor.keeper import faults
from supervisor.keeper.holdings import Holdings
from supervisor.keeper.proxy import plain, upstream
from supervisor.keeper.proxy.streams import (
    ESTABLISHED,
    MAX_HEAD_BYTES,
    PATIENCE_SECONDS,
    Refusal,
    next_event,
    refuse,
    relay,
    value_of,
)
from supervisor.keeper.proxy.tokens import RealTokens

if TYPE_CHECKING:
    from policies.audit import NetworkDeniedBody

_MAX_DENIALS_RECORDED = 1000


class Proxy:
    def __init__(self, seat: SeatState, holdings: Holdings) -> None:
        self._seat = seat
        self._holdings = holdings
        self._tokens = RealTokens(seat, holdings)
        self.denied: list[str] = []

    async def forward(self, client: trio.SocketStream) -> None:
        """Serve a listed loopback port, which the seat's own network has too."""
        port = client.socket.getsockname()[1]
        names = [host for host in domains.LOOPBACK if self._is_listed(host, port)] or domains.LOOPBACK
        host = next((host for host in names if self._tokens.are_for(host, port)), names[0])
        addresses = await self._judge(host, port)
        with self._holdings.as_long_as(partial(self._is_listed, host, port)):
            async with await upstream.connect(host, port, addresses) as server:
                if not self._tokens.are_for(host, port):
                    return await relay(client, server)
                try:
                    verified = await self._tokens.verify(server, host, port)
                except Refusal as refusal:
                    self._log(refusal, port)
                    return await refuse(await self._tokens.end_tls(client, host, b""), refusal)
                await self._tokens.carry(await self._tokens.end_tls(client, host, b""), verified, host, port)
        return None

    async def serve(self, client: trio.SocketStream) -> None:
        incoming = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HEAD_BYTES)
        try:
            with trio.fail_after(PATIENCE_SECONDS):
                request, target = await _read_request(incoming, client)
            host = domains.split(target.hostname or "")[0]
            port = target.port or (443 if request.method == b"CONNECT" else 80)
        except (h11.ProtocolError, ValueError, BadInput, trio.TooSlowError):
            return await refuse(client, Refusal(400, "this is a proxy; send CONNECT or an absolute http:// URL"))
        if not self._is_from_the_seat(request):
            return await refuse(client, Refusal(407, "this proxy is one seat's; send the login that HTTPS_PROXY holds"))
        try:
            await self._pass_on(incoming, request, target, host, port, client)
        except Refusal as refusal:
            self._log(refusal, port)
            await refuse(client, refusal)

    async def serve_without_tls(self, client: trio.SocketStream) -> None:
        """Serve a client that sends its https:// requests in plain text, and leaves TLS to us."""
        try:
            with trio.fail_after(PATIENCE_SECONDS):
                early, place = await _read_host(client)
            host, named_port = domains.split(place)
            port = named_port or domains.HTTPS_PORT
            async with self._line_to(host, port) as (server, _):
                await self._tokens.carry(client, await self._tokens.verify(server, host, port), host, port, early)
        except Refusal as refusal:
            await refuse(client, refusal)

    @contextlib.asynccontextmanager
    async def _line_to(self, host: str, port: int) -> AsyncIterator[tuple[trio.abc.Stream, bytes]]:
        """A tunnel to an allowed host, and what that has said already. It ends if the host is revoked."""
        async with self._first_hop("https", host, port) as (server, proxy):
            yield server, await upstream.tunnel_through(proxy, server, host, port) if proxy else b""

    @contextlib.asynccontextmanager
    async def _first_hop(
        self, scheme: str, host: str, port: int
    ) -> AsyncIterator[tuple[trio.abc.Stream, SplitResult | None]]:
        proxy = upstream.users_proxy(self._seat["env"], scheme, host, port)
        addresses = [] if proxy and self._is_open() else await self._judge(host, port)
        async with await (upstream.open_proxy(proxy) if proxy else upstream.connect(host, port, addresses)) as server:
            with self._holdings.as_long_as(partial(self._is_listed, host, port)):
                yield server, proxy

    async def _pass_on(
        self,
        incoming: h11.Connection,
        request: h11.Request,
        target: SplitResult,
        host: str,
        port: int,
        client: trio.SocketStream,
    ) -> None:
        """The seat's own spelling of the host goes no further, so nothing downstream can read it another way."""
        if request.method == b"CONNECT":
            async with self._line_to(host, port) as (server, greeting):
                await self._tunnel(client, incoming.trailing_data[0], server, greeting, host, port)
            return
        async with self._first_hop("http", host, port) as (server, proxy):
            if proxy and not upstream.takes_requests(proxy):
                await upstream.tunnel_through(proxy, server, host, port)
            asked = proxy if upstream.takes_requests(proxy) else None
            await plain.send_on(incoming, request, target, domains.join(host, port), asked, client, server)

    async def _tunnel(
        self, client: trio.SocketStream, early: bytes, server: trio.abc.Stream, greeting: bytes, host: str, port: int
    ) -> None:
        if self._tokens.are_for(host, port):
            verified = await self._tokens.verify(server, host, port)
            await client.send_all(ESTABLISHED)
            return await self._tokens.carry(await self._tokens.end_tls(client, host, early), verified, host, port)
        await client.send_all(ESTABLISHED + greeting)
        if early:
            await server.send_all(early)
        return await relay(client, server)

    def _is_open(self) -> bool:
        return self._holdings.reach.get("network", ()) is None

    def _is_from_the_seat(self, request: h11.Request) -> bool:
        """A seat with an open network shares loopback with every user of the machine."""
        if not self._is_open():
            return True
        access = self._seat.get("token_access")
        login = base64.b64encode(f"{PROXY_USER}:{access and access['password']}".encode())
        sent = value_of(request.headers.raw_items(), b"proxy-authorization").partition(b" ")[2]
        return bool(access) and hmac.compare_digest(sent, login)

    def _is_listed(self, host: str, port: int) -> bool:
        return self._is_open() or domains.allowed(self._holdings.reach["network"], host, port)

    async def _judge(self, host: str, port: int) -> list[str]:
        """The addresses that may be connected to. They are resolved once, so the name cannot change in between."""
        if "*" in host:
            raise Refusal(400, "that is a pattern, and no host")
        if not self._is_listed(host, port):
            raise await self._deny(host, port, "it is not in network.allow")
        addresses = await upstream.addresses_of(host, port)
        for address in () if self._is_open() else addresses:
            if not all(domains.may_connect(entries, host, port, address) for entries in self._lists()):
                raise await self._deny(host, port, f"it resolves to {address}, a private address that is not listed")
        return addresses

    def _lists(self) -> list[tuple[str, ...]]:
        reach = self._holdings.reach
        parent = self._seat["invocation"].get("parent")
        # A name that this seat lists exactly may be one that its parent has only by a wildcard.
        ceiling = parent["terms"]["network"] if parent else None
        granted = [grant.removeprefix(NETWORK_PREFIX) for grant in reach["grants"] if grant.startswith(NETWORK_PREFIX)]
        return [reach["network"], *reach["network_ceilings"], *([] if ceiling is None else [(*ceiling, *granted)])]

    async def _deny(self, host: str, port: int, reason: str) -> Refusal:
        if (place := f"{host}:{port}") not in self.denied and len(self.denied) < _MAX_DENIALS_RECORDED:
            self.denied.append(place)
            body: NetworkDeniedBody = {
                "event": "network-denied",
                "role": self._seat["plan"]["record"]["role"],
                "destination": host,
                "port": port,
                "reason": reason,
            }
            with contextlib.suppress(OSError):
                audit_log.record_for(self._seat, body)
        is_usual = port in (80, 443) and host not in domains.LOOPBACK
        grant = NETWORK_PREFIX + (host if is_usual else domains.join(host, port))
        advice = await self._holdings.request(grant, "a connection to it was denied")
        return Refusal(403, f"the sandbox denied {host}: {reason}; {advice}")

    def _log(self, refusal: Refusal, port: int) -> None:
        faults.log(self._seat, "proxy", "connection refused", port=port, reason=refusal.explanation)


async def _read_request(incoming: h11.Connection, client: trio.SocketStream) -> tuple[h11.Request, SplitResult]:
    request = await next_event(incoming, client)
    if not isinstance(request, h11.Request):
        raise ValueError("no request")
    target = urlsplit(("//" if request.method == b"CONNECT" else "") + request.target.decode("ascii"))
    if request.method != b"CONNECT" and target.scheme != "http":
        raise ValueError("not an absolute http URL")
    return request, target


async def _read_host(client: trio.SocketStream) -> tuple[bytes, str]:
    """What was read, and the host of the first request in it."""
    incoming, read = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HEAD_BYTES), b""
    while (request := incoming.next_event()) is h11.NEED_DATA:
        incoming.receive_data(more := bytes(await client.receive_some()))
        read += more
    host = value_of(request.headers.raw_items(), b"host") if isinstance(request, h11.Request) else b""
    return read, host.decode("ascii", "replace")
