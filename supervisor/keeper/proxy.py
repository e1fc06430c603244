"""The only way out of a seat whose network is an allow-list: an HTTP proxy, and forwards for listed loopback ports."""

import base64
import contextlib
import socket
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import h11
import trio

from policies.errors import BadInput, Failure, cause_of
from policies.sandbox import domains
from supervisor.base import audit_log
from supervisor.base.seat_state import SeatState
from supervisor.keeper import faults

if TYPE_CHECKING:
    from policies.audit import NetworkDeniedBody

_CHUNK = 1 << 20
_MAX_HEAD_BYTES = 65536
_MAX_DENIALS_RECORDED = 1000
_PATIENCE_SECONDS = 30
_ABOUT_THE_LINE = (b"connection", b"keep-alive", b"proxy-connection")
_NOT_FORWARDED = (*_ABOUT_THE_LINE, b"host", b"proxy-authorization", b"expect")


class _Refusal(Failure):
    def __init__(self, status: int, explanation: str) -> None:
        self.status = status
        self.explanation = explanation


class Proxy:
    def __init__(self, seat: SeatState) -> None:
        self._seat = seat
        reach = seat["plan"]["reach"] or {"network": None, "network_ceilings": ()}
        self._entries = reach["network"] or ()
        parent = seat["invocation"].get("parent")
        # A name that this seat lists exactly may be one that its parent has only by a wildcard.
        ceiling = parent["terms"]["network"] if parent else None
        self._lists = [self._entries, *reach["network_ceilings"], *([] if ceiling is None else [ceiling])]
        self.denied: list[str] = []

    async def forward(self, client: trio.SocketStream) -> None:
        port = client.socket.getsockname()[1]
        host = next(host for host in domains.LOOPBACK if domains.allowed(self._entries, host, port))
        async with await self._connect(host, port, await self._judge(host, port)) as server:
            await _relay(client, server)

    async def serve(self, client: trio.SocketStream) -> None:
        incoming = h11.Connection(h11.SERVER, max_incomplete_event_size=_MAX_HEAD_BYTES)
        try:
            with trio.fail_after(_PATIENCE_SECONDS):
                request, target = await _read_request(incoming, client)
            tunnel = request.method == b"CONNECT"
            host, port = domains.split(target.hostname or "")[0], target.port or (443 if tunnel else 80)
            addresses = await self._judge(host, port)
            upstream = self._upstream("https" if tunnel else "http", host, port)
            server = await (_open_upstream(upstream) if upstream else self._connect(host, port, addresses))
        except (h11.ProtocolError, ValueError, BadInput, trio.TooSlowError):
            return await _refuse(client, _Refusal(400, "this is a proxy; send CONNECT or an absolute http:// URL"))
        except _Refusal as refusal:
            # Never the URL or a header, which may hold a secret.
            faults.log(self._seat, "proxy", "connection refused", port=port, reason=refusal.explanation)
            return await _refuse(client, refusal)
        # The seat's own spelling of the host goes no further, so nothing downstream can read it another way.
        authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        async with server:
            if not tunnel:
                return await _send_on(incoming, request, target, authority, upstream, client, server)
            if upstream and not await _tunnel_through(upstream, authority, client, server):
                return None
            if not upstream:
                await client.send_all(b"HTTP/1.1 200 Connection established\r\n\r\n")
            if early := incoming.trailing_data[0]:
                await server.send_all(early)
            return await _relay(client, server)

    async def _judge(self, host: str, port: int) -> list[str]:
        """The addresses that may be connected to. They are resolved once, so the name cannot change in between."""
        if "*" in host or not domains.allowed(self._entries, host, port):
            raise self._deny(host, port, "it is not in network.allow")
        try:
            found = await trio.socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            return []  # an upstream proxy may still know it
        addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
        for address in addresses:
            if not all(domains.may_connect(entries, host, port, address) for entries in self._lists):
                raise self._deny(host, port, f"it resolves to {address}, a private address that is not listed")
        return addresses

    def _deny(self, host: str, port: int, reason: str) -> _Refusal:
        if (place := f"{host[:255]}:{port}") not in self.denied and len(self.denied) < _MAX_DENIALS_RECORDED:
            self.denied.append(place)
            body: NetworkDeniedBody = {
                "event": "network-denied",
                "role": self._seat["plan"]["record"]["role"],
                "destination": host[:255],
                "port": port,
                "reason": reason,
            }
            with contextlib.suppress(OSError):
                audit_log.record_for(self._seat, body)
        return _Refusal(403, f"the sandbox denied {host}: {reason}; the user can launch with --allow net:{host}")

    async def _connect(self, host: str, port: int, addresses: list[str]) -> trio.SocketStream:
        cause = "the name was not found"
        for address in addresses:
            try:
                with trio.fail_after(_PATIENCE_SECONDS / len(addresses)):
                    return await trio.open_tcp_stream(address, port)
            except (OSError, trio.TooSlowError) as error:
                cause = cause_of(error)
        raise _Refusal(502, f"{host} is allowed but cannot be reached: {cause}")

    def _upstream(self, scheme: str, host: str, port: int) -> SplitResult | None:
        def setting(name: str) -> str:
            env = self._seat["env"]
            return env.get(f"{name}_proxy") or env.get(f"{name}_proxy".upper()) or ""

        url = setting(scheme) or setting("all")
        if not url or host in domains.LOOPBACK or proxy_bypass_environment(f"{host}:{port}", {"no": setting("no")}):
            return None
        return urlsplit(url if "://" in url else f"http://{url}")


async def _next_event(connection: h11.Connection, stream: trio.abc.Stream) -> object:
    while (event := connection.next_event()) is h11.NEED_DATA:
        connection.receive_data(bytes(await stream.receive_some(_MAX_HEAD_BYTES)))
    return event


async def _read_request(incoming: h11.Connection, client: trio.SocketStream) -> tuple[h11.Request, SplitResult]:
    request = await _next_event(incoming, client)
    if not isinstance(request, h11.Request):
        raise ValueError("no request")
    target = urlsplit(("//" if request.method == b"CONNECT" else "") + request.target.decode("ascii"))
    if request.method != b"CONNECT" and target.scheme != "http":
        raise ValueError("not an absolute http URL")
    return request, target


async def _refuse(client: trio.SocketStream, refusal: _Refusal) -> None:
    # In the status line too: of a failed CONNECT, most clients show nothing else.
    text = f"agent-compose: {refusal.explanation}".encode("ascii", "replace")
    head = b"HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nConnection: close\r\n" % (refusal.status, text)
    await client.send_all(head + b"Content-Length: %d\r\n\r\n%s\n" % (len(text) + 1, text))


async def _open_upstream(upstream: SplitResult) -> trio.abc.Stream:
    host = upstream.hostname or ""
    try:
        if upstream.scheme == "https":
            return await trio.open_ssl_over_tcp_stream(host, upstream.port or 443, https_compatible=True)
        if upstream.scheme == "http":
            return await trio.open_tcp_stream(host, upstream.port or 80)
    except OSError as error:
        raise _Refusal(502, f"your own proxy, {host}, cannot be reached: {cause_of(error)}") from None
    raise _Refusal(502, f"your own proxy is a {upstream.scheme} one, and only http and https ones can be used")


def _credentials(upstream: SplitResult | None) -> list[tuple[bytes, bytes]]:
    if not upstream or upstream.username is None:
        return []
    pair = f"{unquote(upstream.username)}:{unquote(upstream.password or '')}"
    return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(pair.encode()))]


async def _tunnel_through(
    upstream: SplitResult, authority: str, client: trio.SocketStream, server: trio.abc.Stream
) -> bool:
    """After a refusal the line to the upstream proxy must close, or the seat could ask it for any host."""
    outgoing = h11.Connection(h11.CLIENT, max_incomplete_event_size=_MAX_HEAD_BYTES)
    headers = [(b"Host", authority.encode()), *_credentials(upstream)]
    await server.send_all(outgoing.send(h11.Request(method="CONNECT", target=authority, headers=headers)))
    outgoing.send(h11.EndOfMessage())
    response = await _next_event(outgoing, server)
    if not isinstance(response, h11.Response) or response.status_code // 100 != 2:
        await _refuse(client, _Refusal(502, f"your own proxy refused {authority}"))
        return False
    await client.send_all(b"HTTP/1.1 200 Connection established\r\n\r\n" + outgoing.trailing_data[0])
    return True


async def _send_on(
    incoming: h11.Connection,
    request: h11.Request,
    target: SplitResult,
    authority: str,
    upstream: SplitResult | None,
    client: trio.SocketStream,
    server: trio.abc.Stream,
) -> None:
    """Forward this one request. A second on the same connection could name another host."""
    authority = authority.removesuffix(":80")
    path = (target.path or "/") + (f"?{target.query}" if target.query else "")
    # With both a length and chunks, the next hop might see a second request in the body.
    is_chunked = any(name == b"transfer-encoding" for name, _ in request.headers)
    dropped = (*_NOT_FORWARDED, b"content-length") if is_chunked else _NOT_FORWARDED
    headers = [(name, value) for name, value in request.headers.raw_items() if name.lower() not in dropped]
    headers += [(b"Host", authority.encode()), (b"Connection", b"close"), *_credentials(upstream)]
    outgoing = h11.Connection(h11.CLIENT, max_incomplete_event_size=_MAX_HEAD_BYTES)
    place = f"http://{authority}{path}" if upstream else path
    await server.send_all(outgoing.send(h11.Request(method=request.method, target=place, headers=headers)))
    if incoming.they_are_waiting_for_100_continue:
        await client.send_all(b"HTTP/1.1 100 Continue\r\n\r\n")
    while isinstance(event := await _next_event(incoming, client), h11.Data):
        await server.send_all(outgoing.send(event))
    await server.send_all(outgoing.send(h11.EndOfMessage()))
    await _answer_once(outgoing, server, client)


async def _answer_once(outgoing: h11.Connection, server: trio.abc.Stream, client: trio.SocketStream) -> None:
    """Not every server says that it will close, and the client would then send its next request down this line."""
    while isinstance(response := await _next_event(outgoing, server), h11.InformationalResponse):
        pass
    if not isinstance(response, h11.Response):
        return
    kept = [header for header in response.headers.raw_items() if header[0].lower() not in _ABOUT_THE_LINE]
    status = b"HTTP/%s %d %s" % (response.http_version, response.status_code, response.reason)
    head = b"\r\n".join([status, *map(b": ".join, kept), b"Connection: close"])
    await client.send_all(head + b"\r\n\r\n" + outgoing.trailing_data[0])
    await _pump(server, client)


async def _relay(client: trio.SocketStream, server: trio.abc.Stream) -> None:
    async with trio.open_nursery() as nursery:
        nursery.start_soon(_pump, client, server)
        nursery.start_soon(_pump, server, client)


async def _pump(source: trio.abc.Stream, sink: trio.abc.Stream) -> None:
    while data := await source.receive_some(_CHUNK):
        await sink.send_all(data)
    if isinstance(sink, trio.SocketStream):
        await sink.send_eof()
