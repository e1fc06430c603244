"""A server made with the MCP library, which speaks every version and checks the headers of each HTTP request.

It listens on a free loopback port, which it prints.
"""

import socket
from typing import Annotated

import anyio
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from pydantic import Field

server = MCPServer("sdk")
cancelled = []


@server.tool()
def greet(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return f"hello {region}"


@server.tool()
async def grow(context: Context) -> str:
    await context.notify_tools_changed()
    return "grown"


@server.tool()
async def wait(context: Context) -> str:
    try:
        await context.report_progress(1)
        await anyio.sleep_forever()
    finally:
        cancelled.append(True)


@server.tool()
def cancellations() -> str:
    return str(len(cancelled))


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
