"""Calling one tool from a command line. Importing the MCP SDK would take most of the time."""

import asyncio
import inspect
from typing import Any

from pydantic import ValidationError, validate_call
from pydantic_core import to_json

from policies.errors import Failure, UsageError, unknown
from policies.world import World
from supervisor.interview.tools import TOOL_NAMES, Tools


def call_tool(world: World, name: str, arguments: dict[str, Any]) -> str:
    """The answer, as the MCP server words it."""
    if name not in TOOL_NAMES:
        raise UsageError(unknown("tool", name, TOOL_NAMES))
    tool = getattr(Tools(world), name)
    known = list(inspect.signature(tool).parameters)
    for key in arguments.keys() - known:
        raise UsageError(unknown("argument", key, known))
    try:
        result = validate_call(tool)(**arguments)
        result = asyncio.run(result) if inspect.iscoroutine(result) else result
    except ValidationError as error:
        first = error.errors()[0]
        raise Failure(f"{'.'.join(map(str, first['loc']))}: {first['msg']}; see --tools") from None
    return to_json(result, fallback=str, indent=2).decode()
