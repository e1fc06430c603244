"""A server at a URL, spoken to over streamable HTTP or the older HTTP with SSE.

No cause that is given here quotes the address or an error's own text, since either may hold a secret.
"""

import contextlib
import os
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx2
import trio

from policies.mcp.servers import Server
from supervisor.keeper.gateway import http_headers, jsonrpc
from supervisor.keeper.gateway.jsonrpc import DISCOVER, INITIALIZE, LISTEN, Id, Message, as_id, meta, table
from supervisor.keeper.gateway.transport import Ending, Hear, Take

# How long a tool may take is for the harness to limit.
_TIMEOUT = httpx2.Timeout(30, read=None, pool=None)
_NOTIFICATION_SECONDS = 30
_FAREWELL_SECONDS = 1
_CANCELLED_SECONDS = 5
_RECONNECT_SECONDS, _MAX_RECONNECT_SECONDS = 1, 30
_MAX_RETRY_MS = 3_600_000
_MAX_REDIRECTS = 5
_MAX_CONNECTIONS = 256
_SESSION, _EVENTS = "mcp-session-id", "text/event-stream"
_HTTP_ERRORS = (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError)


@dataclass
class _Stream:
    """How far a stream of events has got, so that it can be taken up again."""

    request: Message | None = None
    is_answered: bool = False
    last_id: str = ""
    pause: float = _RECONNECT_SECONDS


class RemoteTransport:
    last_words = ""

    def __init__(self, server: Server, env: dict[str, str]) -> None:
        self._server, self._env = server, env
        self._url = server.url or ""
        self._endpoint: httpx2.URL | None = None
        """Where messages are posted, if the server speaks the older transport."""
        self._session: dict[str, str] = {}
        """The headers that the handshake has settled."""
        self._schemas: dict[str, Any] = {}
        self._exchanges: dict[Id | None, tuple[Message, trio.CancelScope]] = {}
        self._has_answered = self._is_following = False
        self._ending: Ending | None = None

    async def run(self, take: Take, hear: Hear) -> Ending:
        self._hear = hear
        try:
            self._client = httpx2.AsyncClient(
                headers={name.encode(): value.strip().encode() for name, value in self._server.headers.items()},
                timeout=_TIMEOUT,
                limits=httpx2.Limits(max_connections=_MAX_CONNECTIONS),
                verify=_trust(self._env.get("NODE_EXTRA_CA_CERTS")),
            )
        except (*_HTTP_ERRORS, ImportError) as error:
            return Ending(f"{_unreachable(error)}; check the proxy and certificate variables")
        try:
            async with trio.open_nursery() as self._nursery:
                if self._server.sse:
                    await self._nursery.start(self._read_older_stream)
                while True:
                    await self._send(await take())
        finally:
            with trio.move_on_after(_FAREWELL_SECONDS, shield=True), contextlib.suppress(*_HTTP_ERRORS):
                async with contextlib.aclosing(self._client):
                    if _SESSION in self._session:
                        async with self._open("DELETE", self._url, self._session):
                            pass
        assert self._ending
        return self._ending

    def _end(self, ending: Ending) -> None:
        self._ending = self._ending or ending
        self._nursery.cancel_scope.cancel()

    async def _send(self, message: Message) -> None:
        """Requests go side by side. Anything else is waited for, since what follows may rest on it."""
        method = message.get("method")
        if method and "id" in message:
            scope = trio.CancelScope()
            self._exchanges[message["id"]] = message, scope
            return self._nursery.start_soon(self._exchange, message, scope)
        name = as_id(table(message, "params").get("requestId"))
        if method == jsonrpc.CANCELLED and name in self._exchanges:
            request, scope = self._exchanges.pop(name)
            if meta(request, "protocolVersion"):
                return scope.cancel()  # since 2026-07-28 hanging up is what cancels
            scope.relative_deadline = _CANCELLED_SECONDS  # no answer will come, so its stream would stay open
        with trio.move_on_after(_NOTIFICATION_SECONDS), contextlib.suppress(*_HTTP_ERRORS):
            async with self._post(message) as response:
                if response.status_code == 202:
                    await response.aread()  # or the connection could not be used again
        if method == jsonrpc.INITIALIZED and not (self._endpoint or self._is_following):
            self._is_following = True
            self._nursery.start_soon(self._follow, _Stream())
        return None

    async def _exchange(self, request: Message, scope: trio.CancelScope) -> None:
        stream = _Stream(request)
        with scope:
            problem = await self._ask(request, stream)
            while request["method"] == LISTEN and not stream.is_answered:
                await trio.sleep(stream.pause)
                stream.pause = min(2 * stream.pause, _MAX_RECONNECT_SECONDS)
                await self._ask(request, stream)
            if problem and not stream.is_answered:
                if self._has_answered or request["method"] == DISCOVER:
                    text = f"The MCP server {self._server.name} {problem}."
                    await self._hear(jsonrpc.error(request, jsonrpc.INTERNAL_ERROR, text), None)
                else:
                    self._end(Ending(problem))
        if self._exchanges.get(request["id"], (None, None))[1] is scope:  # the id may be in use again
            del self._exchanges[request["id"]]

    async def _ask(self, request: Message, stream: _Stream) -> str | None:
        """Returns what to say if no answer has come, or None if it will come over the older transport's stream."""
        try:
            async with self._post(request) as response:
                if request["method"] == INITIALIZE and _SESSION in response.headers:
                    self._session[_SESSION] = response.headers[_SESSION]
                if response.is_success and response.headers.get("content-type", "").lower().startswith(_EVENTS):
                    await self._read_events(response, stream)
                    body = b""
                else:
                    body = await _body_of(response)
        except jsonrpc.TooLarge as excess:
            return f"sent a message {excess}"
        except _HTTP_ERRORS as error:
            if not stream.last_id:
                return _unreachable(error)
        else:
            if not response.is_success:
                return await self._refused(request, stream, response.status_code, body)
            if self._endpoint:
                return None
            await self._deliver(body, stream)
        if stream.last_id and not stream.is_answered and not meta(request, "protocolVersion"):
            await trio.sleep(stream.pause)
            await self._follow(stream)
        return "ended its reply without an answer"

    async def _refused(self, request: Message, stream: _Stream, status: int, body: bytes) -> str | None:
        # The specification says 404 for a session that the server has forgotten. Many servers say 400.
        if _SESSION in self._session and (status == 404 or (status == 400 and b"session" in body.lower())):
            del self._session[_SESSION]
            self._end(Ending("ended its session", unseen=request))
            await trio.lowlevel.checkpoint()
        if status in (401, 403):
            return f'answered HTTP {status}; check its headers, or set "auth": "oauth" if it needs a login'
        errors = [message for message in self._messages_in(body) if "error" in message]
        if request["method"] == INITIALIZE and status in (400, 404, 405) and not errors and not self._endpoint:
            await self._nursery.start(self._read_older_stream)
            return await self._ask(request, stream)
        for error in errors[:1]:
            stream.is_answered = True
            await self._hear(error | {"id": request["id"]}, None)
        return f"answered HTTP {status}"

    async def _follow(self, stream: _Stream) -> None:
        """Read the stream of a request that was cut off, or the server's own one, for as long as it is offered."""
        pause = stream.pause
        while not stream.is_answered:
            headers = {"accept": _EVENTS, **self._session} | (
                {"last-event-id": stream.last_id} if stream.last_id else {}
            )
            try:
                async with self._open("GET", self._url, headers) as response:
                    if not response.is_success and (stream.request or not response.is_server_error):
                        return
                    await self._read_events(response.raise_for_status(), stream)
                    pause = stream.pause
            except _HTTP_ERRORS:
                if stream.request and pause == _MAX_RECONNECT_SECONDS:
                    return
                pause = min(2 * pause, _MAX_RECONNECT_SECONDS)
            await trio.sleep(0 if stream.is_answered else pause)

    async def _read_older_stream(self, task_status: trio.TaskStatus[None]) -> None:
        """All of the server's messages come over this one stream. It has started once it has named the endpoint."""
        try:
            async with self._open("GET", self._url, {"accept": _EVENTS}) as response:
                cause = "closed its stream" if response.is_success else f"answered HTTP {response.status_code}"
                if response.is_success:
                    async for event in httpx2.EventSource(response, jsonrpc.MAX_BYTES):
                        if event.event == "message":
                            await self._deliver(event.data.encode(), _Stream())
                        elif event.event == "endpoint" and not self._endpoint:
                            if (endpoint := response.url.join(event.data.strip())).origin != response.url.origin:
                                cause = "named an endpoint on another host, which would get its headers"
                                break
                            self._endpoint = endpoint
                            task_status.started()
        except _HTTP_ERRORS as error:
            cause = _unreachable(error)
        self._end(Ending(cause))
        await trio.sleep_forever()

    async def _read_events(self, response: httpx2.Response, stream: _Stream) -> None:
        async for event in httpx2.EventSource(response, jsonrpc.MAX_BYTES):
            stream.last_id = event.id or stream.last_id
            stream.pause = stream.pause if event.retry is None else min(max(event.retry, 10), _MAX_RETRY_MS) / 1000
            if event.event == "message":
                await self._deliver(event.data.encode(), stream)
            if stream.is_answered and response.request.method == "GET":
                return

    def _messages_in(self, text: bytes) -> list[Message]:
        try:
            return jsonrpc.messages_in(text)
        except jsonrpc.TooLarge as excess:
            self._end(Ending(f"sent a message {excess}"))
            return []

    async def _deliver(self, text: bytes, stream: _Stream) -> None:
        for message in self._messages_in(text):
            self._has_answered |= "result" in message
            if stream.request and "method" not in message and message.get("id") == stream.request["id"]:
                stream.is_answered = True
                if stream.request["method"] == INITIALIZE and (
                    version := table(message, "result").get("protocolVersion")
                ):
                    self._session[http_headers.VERSION] = str(version)
                self._schemas |= {tool["name"]: tool.get("inputSchema") for tool in jsonrpc.tools_in(message)}
            await self._hear(message, None)

    def _post(self, message: Message) -> contextlib.AbstractAsyncContextManager[httpx2.Response]:
        headers = {"content-type": "application/json", "accept": f"application/json, {_EVENTS}", **self._session}
        headers |= http_headers.routing_headers(message, self._schemas) if "method" in message else {}
        return self._open("POST", self._endpoint or self._url, headers, jsonrpc.as_line(message))

    @contextlib.asynccontextmanager
    async def _open(
        self, method: str, url: httpx2.URL | str, headers: dict[str, str], content: bytes | None = None
    ) -> AsyncIterator[httpx2.Response]:
        """Follow a redirect only to the same origin, since any of the server's headers may be a secret."""
        request = self._client.build_request(method, url, headers=headers, content=content)
        for left in range(_MAX_REDIRECTS, -1, -1):
            async with contextlib.aclosing(await self._client.send(request, stream=True)) as response:
                after = response.next_request
                if not (left and after and after.method == method and after.url.origin == request.url.origin):
                    yield response
                    return
            request = after


async def _body_of(response: httpx2.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > jsonrpc.MAX_BYTES:
            raise jsonrpc.TooLarge
    return bytes(body)


@cache
def _trust(extra_certificates: str | None) -> ssl.SSLContext:
    """Those who use a company's own authority have named it in Node's variable, for their harness."""
    context = httpx2.create_ssl_context()
    if extra_certificates and os.path.isfile(extra_certificates):
        context.load_verify_locations(extra_certificates)
    return context


def _unreachable(error: BaseException) -> str:
    kind = type(error).__name__
    while inner := error.__cause__ or error.__context__:
        error = inner.exceptions[0] if isinstance(inner, BaseExceptionGroup) else inner
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"has a certificate that is not trusted ({error.verify_message})"
    return f"could not be reached ({getattr(error, 'strerror', None) or kind})"
