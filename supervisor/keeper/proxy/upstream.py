"""Reaching a host as the user would: directly, or through the proxy that their variables name."""

import base64
import socket
import ssl
from collections.abc import Mapping
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import h11
import trio

from policies.errors import cause_of
from policies.sandbox import domains
from supervisor.keeper.proxy.streams import MAX_HEAD_BYTES, PATIENCE_SECONDS, Headers, Refusal, next_event

_SOCKS = ("socks5", "socks5h")
_HEAD_START_SECONDS = 0.25


def users_proxy(env: Mapping[str, str], scheme: str, host: str, port: int) -> SplitResult | None:
    def setting(name: str) -> str:
        return env.get(f"{name}_proxy") or env.get(f"{name}_proxy".upper()) or ""

    url = setting(scheme) or setting("all")
    if not url or host in domains.LOOPBACK or proxy_bypass_environment(f"{host}:{port}", {"no": setting("no")}):
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


def takes_requests(proxy: SplitResult | None) -> bool:
    """Whether an http:// request goes to it as it is, with no tunnel."""
    return proxy is not None and proxy.scheme not in _SOCKS


async def addresses_of(host: str, port: int) -> list[str]:
    try:
        found = await trio.socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []  # the user's proxy may still know it
    return list(dict.fromkeys(str(each[4][0]) for each in found))


async def connect(host: str, port: int, addresses: list[str]) -> trio.SocketStream:
    """Each address has a head start on the next, so that one with no route costs no more than it does bare."""
    cause, opened = "the name was not found" if not addresses else "it did not answer", []

    async def attempt(address: str, failed: trio.Event) -> None:
        nonlocal cause
        try:
            opened.append(await trio.open_tcp_stream(address, port))
            nursery.cancel_scope.cancel()
        except OSError as error:
            cause = cause_of(error)
            failed.set()

    with trio.move_on_after(PATIENCE_SECONDS):
        async with trio.open_nursery() as nursery:
            for address in addresses:
                nursery.start_soon(attempt, address, failed := trio.Event())
                with trio.move_on_after(_HEAD_START_SECONDS):
                    await failed.wait()
    for spare in opened[1:]:
        spare.socket.close()
    if not opened:
        raise Refusal(502, f"{host} is allowed but cannot be reached: {cause}")
    return opened[0]


async def open_proxy(proxy: SplitResult) -> trio.abc.Stream:
    host = proxy.hostname or ""
    try:
        if proxy.scheme == "https":
            return await trio.open_ssl_over_tcp_stream(host, proxy.port or 443, https_compatible=True)
        if proxy.scheme in ("http", *_SOCKS):
            return await trio.open_tcp_stream(host, proxy.port or (80 if proxy.scheme == "http" else 1080))
    except OSError as error:
        raise Refusal(502, f"your own proxy, {host}, cannot be reached: {cause_of(error)}") from None
    raise Refusal(502, f"your own proxy is a {proxy.scheme} one, and only http, https and socks5 ones can be used")


def login_for(proxy: SplitResult | None) -> Headers:
    if not proxy or proxy.username is None:
        return []
    return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(b":".join(_login(proxy))))]


def _login(proxy: SplitResult) -> tuple[bytes, bytes]:
    return unquote(proxy.username or "").encode(), unquote(proxy.password or "").encode()


async def tunnel_through(proxy: SplitResult, line: trio.abc.Stream, host: str, port: int) -> bytes:
    """Returns what the host has said already. A refusal must close the line, or the seat could ask for any host."""
    try:
        with trio.fail_after(PATIENCE_SECONDS):
            early = await (_by_socks if proxy.scheme in _SOCKS else _by_connect)(proxy, line, host, port)
    except (h11.ProtocolError, ssl.SSLError, trio.BrokenResourceError, trio.TooSlowError):
        early = None
    if early is None:
        raise Refusal(502, f"your own proxy refused {domains.join(host, port)}")
    return early


async def _by_connect(proxy: SplitResult, line: trio.abc.Stream, host: str, port: int) -> bytes | None:
    outgoing, place = h11.Connection(h11.CLIENT, max_incomplete_event_size=MAX_HEAD_BYTES), domains.join(host, port)
    headers = [(b"Host", place.encode()), *login_for(proxy)]
    await line.send_all(outgoing.send(h11.Request(method="CONNECT", target=place, headers=headers)))
    outgoing.send(h11.EndOfMessage())
    response = await next_event(outgoing, line)
    return (
        outgoing.trailing_data[0] if isinstance(response, h11.Response) and response.status_code // 100 == 2 else None
    )


async def _by_socks(proxy: SplitResult, line: trio.abc.Stream, host: str, port: int) -> bytes | None:
    from socksio import ProtocolError, socks5

    socks = socks5.SOCKS5Connection()

    async def ask(request: object, most: int) -> object:
        socks.send(request)
        await line.send_all(socks.data_to_send())
        return socks.receive_data(bytes(await line.receive_some(most)))

    methods = [socks5.SOCKS5AuthMethod.NO_AUTH_REQUIRED, socks5.SOCKS5AuthMethod.USERNAME_PASSWORD]
    try:
        await ask(socks5.SOCKS5AuthMethodsRequest(methods if proxy.username else methods[:1]), 2)
        if socks.state == socks5.SOCKS5State.CLIENT_WAITING_FOR_USERNAME_PASSWORD:
            await ask(socks5.SOCKS5UsernamePasswordRequest(*_login(proxy)), 2)
        await ask(socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, (host, port)), 262)
    except ProtocolError:
        return None
    return b"" if socks.state == socks5.SOCKS5State.TUNNEL_READY else None
