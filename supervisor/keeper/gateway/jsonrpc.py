"""MCP's messages, as far as the gateway has to understand them. Anything in one may be missing or of any type."""

import json
from collections.abc import AsyncGenerator
from typing import Any

import trio

Message = dict[str, Any]
Id = int | str

MAX_BYTES = 64 << 20
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603

# Up to 2025-11-25 a connection begins with `initialize`. Since 2026-07-28 each request says the same things in its
# `_meta`, and a client finds out which kind of server it has with `server/discover`.
INITIALIZE, DISCOVER = "initialize", "server/discover"
INITIALIZED, CANCELLED = "notifications/initialized", "notifications/cancelled"
LISTEN, ACKNOWLEDGED = "subscriptions/listen", "notifications/subscriptions/acknowledged"
CALL, LIST_TOOLS = "tools/call", "tools/list"
META = "io.modelcontextprotocol/"
# The capability that each list belongs to, and the member of the result that holds it.
LISTS = {
    LIST_TOOLS: ("tools", "tools"),
    "prompts/list": ("prompts", "prompts"),
    "resources/list": ("resources", "resources"),
    "resources/templates/list": ("resources", "resourceTemplates"),
}

_CHUNK_BYTES = 1 << 16
_ENCODER = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False)


class TooLong(Exception):
    """A message has more than `MAX_BYTES`."""


async def lines_of(stream: trio.abc.ReceiveStream) -> AsyncGenerator[bytes, None]:
    unfinished = bytearray()
    while chunk := await stream.receive_some(_CHUNK_BYTES):
        *finished, rest = bytes(chunk).split(b"\n")
        for line in finished:
            if unfinished:
                line, unfinished = b"".join((unfinished, line)), bytearray()
            yield line
        unfinished += rest
        if len(unfinished) > MAX_BYTES:
            raise TooLong
    if unfinished:
        yield bytes(unfinished)


def messages_in(text: bytes | str) -> list[Message]:
    """One message, the several of a batch, or none if the text is anything else."""
    try:
        value = json.loads(text.decode(errors="replace").removeprefix("\ufeff") if isinstance(text, bytes) else text)
    except (ValueError, RecursionError):
        return []
    return [each for each in (value if isinstance(value, list) else [value]) if _is_message(each)]


def _is_message(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    if "method" in value:
        return isinstance(value["method"], str) and as_id(value.get("id", 0)) is not None
    return "jsonrpc" in value and ("result" in value or "error" in value)


def as_line(message: Message) -> bytes:
    """No reader can split it into several. Half of a surrogate pair comes out as the escape that JSON has for it."""
    text = _ENCODER.encode(message)
    for line_break in "" if text.isascii() else "\x85\u2028\u2029":
        text = text.replace(line_break, f"\\u{ord(line_break):04x}")
    return text.encode(errors="backslashreplace") + b"\n"


def as_id(value: Any) -> Id | None:
    return value if type(value) in (int, str) else None


def table(value: Any, *keys: str) -> dict[str, Any]:
    """The object at these keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def meta(message: Message, name: str) -> Any:
    return table(message, "params", "_meta").get(META + name)


def tools_in(answer: Message) -> list[dict[str, Any]]:
    tools = table(answer, "result").get("tools")
    return [tool for tool in tools if isinstance(table(tool).get("name"), str)] if isinstance(tools, list) else []


def notification(method: str, **params: Any) -> Message:
    return {"jsonrpc": "2.0", "method": method, **({"params": params} if params else {})}


def result(request: Message, **members: Any) -> Message:
    kind = {"resultType": "complete"} if meta(request, "protocolVersion") else {}
    return {"jsonrpc": "2.0", "id": request["id"], "result": kind | members}


def error(request: Message, code: int, text: str) -> Message:
    return {"jsonrpc": "2.0", "id": request.get("id"), "error": {"code": code, "message": text}}


def not_found(request: Message) -> Message:
    return error(request, METHOD_NOT_FOUND, "Method not found")
