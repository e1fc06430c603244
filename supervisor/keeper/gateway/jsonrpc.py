"""MCP's messages, as far as the gateway has to understand them. Anything in one may be missing or of any type."""

import json
from collections.abc import AsyncGenerator, Callable
from typing import Any

import trio

from supervisor.base.json_shape import count_values, is_deeper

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
_MAX_SERVERS_VALUES = 4_000_000
# Python's `json` recurses, so what it has only just managed to read it may fail to write.
_MAX_DEPTH = 500
_ENCODER = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False)


class TooLarge(Exception):
    """A message is over a limit. The text says which, in words that can follow "a message"."""

    def __init__(self, excess: str = f"of more than {MAX_BYTES >> 20} MB") -> None:
        super().__init__(excess)


async def lines_of(
    stream: trio.abc.ReceiveStream, on_change: Callable[[int], None] = lambda _: None
) -> AsyncGenerator[bytes, None]:
    """`on_change` is told by how much the unfinished line has grown or shrunk."""
    unfinished = bytearray()
    while chunk := await stream.receive_some(_CHUNK_BYTES):
        *finished, rest = bytes(chunk).split(b"\n")
        for line in finished:
            if unfinished:
                on_change(-len(unfinished))
                line, unfinished = b"".join((unfinished, line)), bytearray()
            yield line
        unfinished += rest
        on_change(len(rest))
        if len(unfinished) > MAX_BYTES:
            raise TooLarge
    if unfinished:
        yield bytes(unfinished)


def parse(text: bytes, most_values: int) -> tuple[list[Any], int]:
    """One value or the several of a batch, and about how many values they hold. Raises ValueError or TooLarge."""
    if (count := count_values(text, most_values)) > most_values:
        raise TooLarge(f"with more than {most_values:,} values")
    if is_deeper(text, _MAX_DEPTH):
        raise TooLarge(f"that is nested more than {_MAX_DEPTH} deep")
    value = json.loads(text.decode(errors="replace").removeprefix("\ufeff"))
    return value if isinstance(value, list) and value else [value], count


def messages_in(text: bytes) -> list[Message]:
    """A server's one message, the several of a batch, or none if the text is anything else. Raises TooLarge."""
    try:
        return list(filter(is_message, parse(text, _MAX_SERVERS_VALUES)[0]))
    except ValueError:
        return []
    except TooLarge:
        if b'"jsonrpc"' in text:  # it may be an answer, for which the harness would wait for ever
            raise
        return []


def is_message(value: object) -> bool:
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
