"""Carrying a connection's requests to a token's host with the real values in them, and its answers back without."""

import base64
import binascii
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple

import h11
import trio

from policies.sandbox.logins import place_of
from supervisor.keeper.proxy.masking import SHORTEST, Mask, UnpackingMask, WatchingMask, spellings
from supervisor.keeper.proxy.ranges import WidenedRange
from supervisor.keeper.proxy.streams import (
    MAX_HEAD_BYTES,
    Headers,
    Refusal,
    next_event,
    refuse,
    value_of,
    with_one_length,
    without,
)

# A server may store these and show them elsewhere, and none of them carries a login.
_DESCRIBING = (
    *(b"accept", b"content-", b"if-", b"user-agent", b"referer", b"origin", b"from", b"host", b"range", b"link"),
    *(b"cache-control", b"x-forwarded-", b"x-amz-meta-", b"x-goog-meta-", b"x-ms-meta-"),
)
# With one of these a server could answer for another host, or with a part of a file that we take for the whole.
_DROPPED = (b"proxy-authorization", b"proxy-connection", b"x-forwarded-host", b"request-range", b"x-ms-range")
_ECHOING = (b"TRACE", b"TRACK")
_UNPACKED = (b"gzip", b"x-gzip", b"deflate")


class Swap(NamedTuple):
    stand_in: bytes
    value: bytes | None
    """None if the seat cannot use it now."""
    in_any_header: bool
    explain: Callable[[], Awaitable[str]]
    """Why there is no value."""


class TokenExchange:
    """Both directions run at once, as a server may answer before it has the whole request."""

    def __init__(self, client: trio.abc.Stream, server: trio.abc.Stream, place: str, known: Iterable[bytes]) -> None:
        """`known` are all the values that this host may ever have been sent."""
        self._client, self._server, self._place = client, server, place
        self._incoming = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HEAD_BYTES)
        self._outgoing = h11.Connection(h11.CLIENT, max_incomplete_event_size=4 * MAX_HEAD_BYTES)
        self._spellings = {spelling for value in known for spelling in spellings(value)}
        self._secrets = self._spellings
        self._method = b""
        self._range: WidenedRange | None = None
        self._client_unpacks = False
        self._refusal: Refusal | None = None

    async def run(self, swaps: list[Swap], early: bytes) -> None:
        """`early` has been read from the client already."""
        incoming, outgoing = self._incoming, self._outgoing
        if early:
            incoming.receive_data(early)
        while True:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._until_refused, nursery, self._pass_request, swaps)
                await self._until_refused(nursery, self._pass_answer)
            if self._refusal and incoming.our_state in (h11.IDLE, h11.SEND_RESPONSE):
                return await refuse(self._client, self._refusal)
            if incoming.our_state is h11.SWITCHED_PROTOCOL:
                from supervisor.keeper.proxy import websocket

                ends = (self._client, incoming.trailing_data[0], self._server, outgoing.trailing_data[0])
                return await websocket.relay(*ends, self._secrets)
            if {*incoming.states.values(), *outgoing.states.values()} != {h11.DONE}:
                return None
            incoming.start_next_cycle()
            outgoing.start_next_cycle()

    async def _until_refused(self, nursery: trio.Nursery, half: Callable[..., Awaitable[bool]], *args: object) -> None:
        """Run one direction. It returns whether the other should go on."""
        try:
            if await half(*args):
                return
        except Refusal as refusal:
            self._refusal = refusal
        nursery.cancel_scope.cancel()

    async def _pass_request(self, swaps: list[Swap]) -> bool:
        request = await next_event(self._incoming, self._client)
        if not isinstance(request, h11.Request):
            return False
        self._check(request)
        self._method, self._secrets = request.method, set(self._spellings)
        headers = [(name, await self._swapped(name.lower(), value, swaps)) for name, value in with_one_length(request)]
        headers = self._for_a_readable_answer(without(headers, *_DROPPED))
        data = self._outgoing.send(h11.Request(method=request.method, target=request.target, headers=headers))
        while True:
            event = self._incoming.next_event()
            if event is h11.NEED_DATA:
                await self._server.send_all(data)
                data, event = b"", await next_event(self._incoming, self._client)  # type: ignore[assignment]
            if not isinstance(event, h11.Data):
                await self._server.send_all(data + self._outgoing.send(h11.EndOfMessage()))
                return True
            data += self._outgoing.send(event)

    def _check(self, request: h11.Request) -> None:
        """One address often serves many hosts, and picks one by the request's own words."""
        named = value_of(request.headers.raw_items(), b"host").decode("ascii", "replace")
        is_host = not set(named) & set("/@?#\\ \t") and place_of(named) == self._place
        if not is_host or not (request.target.startswith(b"/") or request.target == b"*"):
            raise Refusal(421, f"this connection is to {self._place}, and the request names another host")
        if request.method.upper() in (*_ECHOING, b"CONNECT"):
            raise Refusal(405, f"{request.method.decode()} is not passed on to a host that gets a token")

    async def _swapped(self, name: bytes, value: bytes, swaps: list[Swap]) -> bytes:
        scheme, _, rest = value.partition(b" ")
        pair = _decoded(rest) if scheme.lower() == b"basic" else None
        text = before = value if pair is None else pair
        is_login = name == b"authorization" or name.endswith((b"-token", b"-key"))
        for swap in swaps:
            if swap.stand_in in text and (is_login or (swap.in_any_header and not name.startswith(_DESCRIBING))):
                if swap.value is None:
                    raise Refusal(403, await swap.explain())
                text = text.replace(swap.stand_in, swap.value)
        if text == before:
            return value
        sent = text if pair is None else base64.b64encode(text)
        if pair is not None or any(swap.value and len(swap.value) < SHORTEST for swap in swaps):
            self._secrets.add(sent)
        return sent if pair is None else b"%s %s" % (scheme, sent)

    def _for_a_readable_answer(self, headers: Headers) -> Headers:
        """Ask for nothing in which a secret could not be found."""
        self._range = None
        if asked := value_of(headers, b"range"):
            self._range = WidenedRange.of(asked, max(map(len, self._secrets), default=0))
        self._client_unpacks = b"gzip" in value_of(headers, b"accept-encoding").lower()
        other_protocol = () if value_of(headers, b"upgrade").lower() == b"websocket" else (b"upgrade",)
        headers = without(headers, b"range", b"accept-encoding", b"te", b"sec-websocket-extensions", *other_protocol)
        headers.append((b"Accept-Encoding", b"gzip" if self._client_unpacks and not self._range else b"identity"))
        return [*headers, (b"Range", self._range.header())] if self._range else headers

    async def _pass_answer(self) -> bool:
        while isinstance(answer := await next_event(self._outgoing, self._server), h11.InformationalResponse):
            await self._client.send_all(self._head(answer, answer.status_code, answer.headers.raw_items()))
            if answer.status_code == 101:
                return False
        if not isinstance(answer, h11.Response) or self._incoming.our_state is not h11.SEND_RESPONSE:
            return False
        status, headers = answer.status_code, answer.headers.raw_items()
        part = self._range if status == 206 else None
        if part:
            status, headers = part.narrowed(headers)
        elif status == 206:
            raise Refusal(502, "a part of a file came unasked, and cannot be checked for a token")
        has_body = status not in (204, 304) and self._method != b"HEAD"
        mask, headers = self._mask_for(headers) if has_body else (Mask(self._secrets), headers)
        await self._pass_body(self._head(answer, status, headers), mask, part)
        return self._outgoing.their_state is h11.DONE

    def _mask_for(self, headers: Headers) -> tuple[Mask, Headers]:
        encoding = value_of(headers, b"content-encoding").lower()
        if encoding in (b"", b"identity"):
            return Mask(self._secrets), headers
        if encoding not in _UNPACKED:
            raise Refusal(502, "the answer is compressed in a way that was not asked for, and cannot be checked")
        if not self._client_unpacks:
            return WatchingMask(self._secrets), headers
        return UnpackingMask(self._secrets), without(headers, b"content-encoding", b"content-length")

    def _head(self, answer: h11.Response | h11.InformationalResponse, status: int, headers: Headers) -> bytes:
        reason = Mask(self._secrets).whole(answer.reason) if status == answer.status_code else b""
        # With this one a client would try HTTP/3, which passes the proxy by.
        headers = self._masked(without(headers, b"alt-svc"))
        if answer.http_version < b"1.1":
            headers = [*without(headers, b"connection"), (b"Connection", b"close")]
        return self._incoming.send(type(answer)(status_code=status, reason=reason, headers=headers))

    def _masked(self, headers: Headers) -> Headers:
        whole = Mask(self._secrets).whole
        return [(whole(name), whole(value)) for name, value in headers]

    async def _pass_body(self, data: bytes, mask: Mask, part: WidenedRange | None) -> None:
        """`data` is sent with whatever of the body has arrived, and never waits for more."""

        def framed(piece: bytes) -> bytes:
            piece = part.trim(piece) if part else piece
            return self._incoming.send(h11.Data(data=piece)) if piece else b""

        while True:
            event = self._outgoing.next_event()
            if event is h11.NEED_DATA:
                await self._client.send_all(data)
                data, event = b"", await next_event(self._outgoing, self._server)  # type: ignore[assignment]
            if not isinstance(event, h11.Data):
                break
            for number, piece in enumerate(mask.feed(bytes(event.data))):
                if number:  # what is unpacked must not pile up
                    await self._client.send_all(data)
                    data = b""
                data += framed(piece)
        is_chunked = not part and self._incoming.their_http_version == b"1.1"
        trailers = self._masked(event.headers.raw_items()) if isinstance(event, h11.EndOfMessage) and is_chunked else []
        data += framed(mask.finish())
        await self._client.send_all(data + self._incoming.send(h11.EndOfMessage(headers=trailers)))


def _decoded(text: bytes) -> bytes | None:
    try:
        return base64.b64decode(text.strip(), validate=True)
    except binascii.Error:
        return None
