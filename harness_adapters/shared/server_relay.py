"""A stdio server that relays to a remote one: a harness's flags may take no headers, and would show the address."""

import json
import logging
import os
import sys
from typing import TYPE_CHECKING, Any

import httpx2
import trio
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.stdio import stdio_server
from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp.types import PROTOCOL_VERSION_META_KEY, JSONRPCError, JSONRPCRequest, JSONRPCResponse

from harness_adapters.shared.loose_tables import table_at
from harness_adapters.shared.server_script import REMOTE_VARIABLE

if TYPE_CHECKING:
    from mcp.client._transport import TransportStreams

# How long a tool may take, and how much it may say, is for the harness to limit.
_TIMEOUT = httpx2.Timeout(30, read=None)


class _Conversation:
    """What the messages so far mean for the next one."""

    def __init__(self) -> None:
        self._version = ""
        self._probe: JSONRPCRequest | None = None
        self._handshake: JSONRPCRequest | None = None
        self._schemas: dict[str, Any] = {}

    def outgoing(self, message: Any) -> SessionMessage:
        """With the headers that streamable HTTP wants, which stdio has no place for."""
        method, params = getattr(message, "method", None), getattr(message, "params", None) or {}
        if method == "server/discover":
            self._probe = message
        elif method == "initialize":
            self._handshake = message
        # Since 2026-07-28 there is no handshake: each request names its version, and is routed by its headers.
        own_version = table_at(params, "_meta").get(PROTOCOL_VERSION_META_KEY)
        version = own_version or self._version
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version} if version else {}
        if own_version and method:
            headers[inbound.MCP_METHOD_HEADER] = method
            if name := params.get(inbound.NAME_BEARING_METHODS.get(method, "")):
                headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if method == "tools/call" and name in self._schemas:
                mirrored = inbound.x_mcp_header_map(self._schemas[name])
                headers |= inbound.mcp_param_headers(mirrored, table_at(params, "arguments"))
        return SessionMessage(message, ClientMessageMetadata(headers=headers))

    def is_awaited(self, message: Any) -> bool:
        """goose gives its probe ten seconds, our start included, and then drops a server that still answers it."""
        if self._handshake and _answers(message, self._probe):
            self._probe = None
            return False
        result = table_at(getattr(message, "result", None))
        if _answers(message, self._handshake):
            self._version = result.get("protocolVersion", "")
        if isinstance(tools := result.get("tools"), list):
            self._schemas |= {table_at(tool).get("name", ""): table_at(tool, "inputSchema") for tool in tools}
        return True

    def refused_handshake(self, message: Any) -> JSONRPCRequest | None:
        is_refusal = not self._version and isinstance(message, JSONRPCError) and _answers(message, self._handshake)
        return self._handshake if is_refusal else None


def _answers(message: Any, request: JSONRPCRequest | None) -> bool:
    return request is not None and isinstance(message, JSONRPCResponse | JSONRPCError) and message.id == request.id


async def _pass_on(
    conversation: _Conversation, harness: "TransportStreams", server: "TransportStreams"
) -> JSONRPCRequest | None:
    """Until either side ends. Returns the harness's `initialize` if the server refused it."""
    (from_harness, to_harness), (from_server, to_server) = harness, server
    refused = None
    async with trio.open_nursery() as nursery:

        async def ask() -> None:
            async for item in from_harness:
                if isinstance(item, SessionMessage):
                    await to_server.send(conversation.outgoing(item.message))
            nursery.cancel_scope.cancel()

        nursery.start_soon(ask)
        async for item in from_server:
            if isinstance(item, SessionMessage):
                if refused := conversation.refused_handshake(item.message):
                    break
                if conversation.is_awaited(item.message):
                    await to_harness.send(SessionMessage(item.message))
        nursery.cancel_scope.cancel()
    return refused


async def _relay(harness: "TransportStreams", url: str, headers: dict[str, str]) -> None:
    """Over streamable HTTP or, where that is refused, the older SSE: the specification's way to tell them apart."""
    conversation = _Conversation()
    async with (
        httpx2.AsyncClient(headers=headers, timeout=_TIMEOUT) as client,
        streamable_http_client(
            url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
        ) as server,
    ):
        handshake = await _pass_on(conversation, harness, server)
    if handshake:
        client = httpx2.AsyncClient(headers=headers, timeout=_TIMEOUT)
        async with sse_client(url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=None) as server:
            await server[1].send(SessionMessage(handshake))
            if await _pass_on(conversation, harness, server):
                raise ConnectionRefusedError


async def _main() -> None:
    # The harness prints what we say, and an error's own text may hold the address.
    logging.disable()
    remote = json.loads(os.environ[REMOTE_VARIABLE])
    async with stdio_server() as harness:
        status = 0
        try:
            await _relay(harness, remote["url"], remote["headers"])
        except Exception:
            status = 1
            advice = "check its url and headers in the inventory"
            print(f"the remote MCP server could not be reached; {advice}", file=sys.stderr, flush=True)
        os._exit(status)  # leaving the block would wait for a thread that is reading stdin


if __name__ == "__main__":
    trio.run(_main)
