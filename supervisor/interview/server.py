"""The tools as an MCP server."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from policies.errors import Failure, cause_of
from policies.mcp.tool_scope import permits
from policies.world import World
from supervisor.base.version import VERSION
from supervisor.interview.tools import TOOL_NAMES, Tools
from supervisor.mcp.interview_server import NAME


def mcp_server(world: World, denied: Sequence[str] = ()) -> MCPServer:
    server = MCPServer(NAME, version=VERSION, log_level="WARNING")
    tools = Tools(world)
    for name in (name for name in TOOL_NAMES if permits({"allowed": [], "blocked": list(denied)}, name)):
        hints = ToolAnnotations(
            read_only_hint=not name.startswith("propose_"),
            destructive_hint=False,
            open_world_hint=name.startswith("web_"),
        )
        server.add_tool(_explaining(getattr(tools, name)), annotations=hints, structured_output=False)
    return server


def _explaining(tool: Callable[..., Any]) -> Callable[..., Any]:
    """The SDK tells the model the cause only of its own kind of error."""

    @functools.wraps(tool)
    async def call(**arguments: Any) -> Any:
        try:
            result = tool(**arguments)
            return await result if inspect.isawaitable(result) else result
        except (Failure, OSError) as error:
            raise ToolError(cause_of(error)) from None

    return call


def described(world: World) -> list[dict[str, Any]]:
    tools = asyncio.run(mcp_server(world).list_tools())
    return [{"name": each.name, "description": each.description, "arguments": each.input_schema} for each in tools]
