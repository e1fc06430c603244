"""The headers in which streamable HTTP repeats parts of a request, since 2026-07-28.

The MCP library has these rules too, but importing it would more than double the service's memory.
"""

import base64
import json
from collections.abc import Iterator
from typing import Any

from supervisor.keeper.gateway.jsonrpc import CALL, Message, meta, table

VERSION = "mcp-protocol-version"
_NAMED_BY = {
    CALL: "name",
    "prompts/get": "name",
    "resources/read": "uri",
    **dict.fromkeys(("tasks/get", "tasks/update", "tasks/cancel"), "taskId"),
}


def routing_headers(request: Message, schemas: dict[str, Any]) -> dict[str, str]:
    """`schemas` has the input schema of each tool. A request of an older version has none of these headers."""
    if not (version := meta(request, "protocolVersion")):
        return {}
    method, parameters = request["method"], table(request, "params")
    headers = {VERSION: version, "mcp-method": method}
    if isinstance(name := parameters.get(_NAMED_BY.get(method, "")), str):
        headers["mcp-name"] = name
        if method == CALL:
            headers |= _mirrored(schemas.get(name), table(parameters, "arguments"))
    return {header: _encoded(value) for header, value in headers.items()}


def _mirrored(schema: Any, arguments: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for name, value in arguments.items():
        described = table(schema, "properties", name)
        if isinstance(value, dict):
            yield from _mirrored(described, value) if described else ()
        elif isinstance(header := described.get("x-mcp-header"), str) and isinstance(value, str | int):
            yield f"mcp-param-{header}", value


def _encoded(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    looks_encoded = text.startswith("=?base64?") and text.endswith("?=")
    if text.isascii() and text.isprintable() and text == text.strip() and not looks_encoded:
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
