"""Forwarding one http:// request. A second on the same connection could name another host."""

from urllib.parse import SplitResult

import h11
import trio

from supervisor.keeper.proxy.streams import MAX_HEAD_BYTES, next_event, pump, with_one_length, without
from supervisor.keeper.proxy.upstream import login_for

_ABOUT_THE_LINE = (b"connection", b"keep-alive", b"proxy-connection")


async def send_on(
    incoming: h11.Connection,
    request: h11.Request,
    target: SplitResult,
    authority: str,
    proxy: SplitResult | None,
    client: trio.SocketStream,
    server: trio.abc.Stream,
) -> None:
    authority = authority.removesuffix(":80")
    path = (target.path or "/") + (f"?{target.query}" if target.query else "")
    headers = without(with_one_length(request), *_ABOUT_THE_LINE, b"host", b"proxy-authorization", b"expect")
    headers += [(b"Host", authority.encode()), (b"Connection", b"close"), *login_for(proxy)]
    outgoing = h11.Connection(h11.CLIENT, max_incomplete_event_size=MAX_HEAD_BYTES)
    place = f"http://{authority}{path}" if proxy else path
    await server.send_all(outgoing.send(h11.Request(method=request.method, target=place, headers=headers)))
    if incoming.they_are_waiting_for_100_continue:
        await client.send_all(b"HTTP/1.1 100 Continue\r\n\r\n")
    while isinstance(event := await next_event(incoming, client), h11.Data):
        await server.send_all(outgoing.send(event))
    await server.send_all(outgoing.send(h11.EndOfMessage()))
    await _answer_once(outgoing, server, client)


async def _answer_once(outgoing: h11.Connection, server: trio.abc.Stream, client: trio.SocketStream) -> None:
    """Not every server says that it will close, and the client would then send its next request down this line."""
    while isinstance(response := await next_event(outgoing, server), h11.InformationalResponse):
        pass
    if not isinstance(response, h11.Response):
        return
    kept = without(response.headers.raw_items(), *_ABOUT_THE_LINE)
    status = b"HTTP/%s %d %s" % (response.http_version, response.status_code, response.reason)
    head = b"\r\n".join([status, *map(b": ".join, kept), b"Connection: close"])
    await client.send_all(head + b"\r\n\r\n" + outgoing.trailing_data[0])
    await pump(server, client)
