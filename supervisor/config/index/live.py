"""Asking MCP servers for their tools."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from typing import TextIO

import httpx2
import trio
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from policies.mcp.servers import Server

MAX_AT_ONCE = 16
Report = Callable[[str, list[str] | str], None]
"""Takes a server's name, and its tools or why there are none."""


def list_tools(servers: Sequence[Server], seconds: float, report: Report) -> None:
    """Ask all of them together. Each has `seconds` from its own start, and every process is ended."""
    # The SDK logs tracebacks, which may hold a URL or a header.
    logging.disable(logging.CRITICAL)

    async def ask(server: Server, slots: trio.Semaphore) -> None:
        result: list[str] | str = f"no answer in {seconds:g} s"
        async with slots:
            try:
                with trio.move_on_after(seconds):
                    async with AsyncExitStack() as stack:
                        result = await _tools(await _connect(server, stack, errlog))
            except Exception as error:  # whatever a server does, the others are still listed
                result = result if isinstance(result, list) else _cause(error)
        report(server.name, result)

    async def ask_all() -> None:
        slots = trio.Semaphore(MAX_AT_ONCE)
        async with trio.open_nursery() as nursery:
            for server in servers:
                nursery.start_soon(ask, server, slots)

    with open(os.devnull, "w") as errlog:
        trio.run(ask_all)


async def _connect(server: Server, stack: AsyncExitStack, errlog: TextIO) -> Client:
    if server.url and server.sse:
        transport = sse_client(server.url, headers=server.headers)
    elif server.url:
        http = await stack.enter_async_context(httpx2.AsyncClient(headers=server.headers, timeout=None))
        transport = streamable_http_client(server.url, http_client=http)
    else:
        parameters = StdioServerParameters(
            command=server.command, args=list(server.args), env=server.env, cwd=server.cwd
        )
        transport = stdio_client(parameters, errlog=errlog)
    return await stack.enter_async_context(Client(transport))


async def _tools(client: Client) -> list[str]:
    pages = [await client.list_tools()]
    while pages[-1].next_cursor:
        pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
    return sorted({tool.name for page in pages for tool in page.tools})


def _cause(error: BaseException) -> str:
    """Only the kind of failure: its text may quote a secret."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, OSError) and error.strerror:
        return f"it did not start: {error.strerror}"
    return f"it failed with {type(error).__name__}"
