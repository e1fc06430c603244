"""A stdio server that relays to a remote one: a harness's flags may take no headers, and would show the address."""

import json
import os
import sys

import trio
from mcp.client.streamable_http import streamable_http_client
from mcp.server.stdio import stdio_server
from mcp.shared._httpx_utils import create_mcp_http_client
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp.shared.message import SessionMessage

from harness_adapters.server_script import REMOTE_VARIABLE


async def relay(url: str, headers: dict[str, str]) -> None:
    async with (
        create_mcp_http_client(headers) as client,
        streamable_http_client(url, http_client=client) as (from_server, to_server),
        stdio_server() as (from_harness, to_harness),
        to_harness,
        trio.open_nursery() as nursery,
    ):

        async def answer() -> None:
            async for item in from_server:
                if isinstance(item, SessionMessage):
                    if version := getattr(item.message, "result", {}).get("protocolVersion"):
                        client.headers[MCP_PROTOCOL_VERSION_HEADER] = version
                    await to_harness.send(SessionMessage(item.message))

        nursery.start_soon(answer)
        async for item in from_harness:
            if isinstance(item, SessionMessage):
                await to_server.send(SessionMessage(item.message))
        nursery.cancel_scope.cancel()


if __name__ == "__main__":
    remote = json.loads(os.environ[REMOTE_VARIABLE])
    try:
        trio.run(relay, remote["url"], remote["headers"])
    except* Exception:
        # The harness prints this, and the error's own text may hold the address.
        sys.exit("the remote MCP server could not be reached; check its url in the inventory")
