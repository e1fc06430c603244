"""Loopback mock of the Anthropic Messages, OpenAI Responses, Chat Completions and Gemini APIs.

It records what a harness sends, and answers MOCK-OK once its script of tool calls is used up.
"""

import json
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]
REPLY = "MOCK-OK"


@dataclass(frozen=True)
class Call:
    """A tool call for the model to make, in the first request that offers that tool."""

    tool: str
    arguments: Json


@dataclass(frozen=True)
class Reply:
    content_type: str
    text: str
    status: int = 200


def as_json(payload: Json, status: int = 200) -> Reply:
    return Reply("application/json", json.dumps(payload), status)


def as_stream(events: list[Json], trailer: str = "") -> Reply:
    """Encode server-sent events; those with a "type" also get an event name."""
    frames = []
    for event in events:
        name = f"event: {event['type']}\n" if "type" in event else ""
        frames.append(f"{name}data: {json.dumps(event)}\n\n")
    return Reply("text/event-stream", "".join(frames) + trailer)


def anthropic(body: Json, call: Call | None) -> Reply:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message: Json = {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": body.get("model"),
        "content": [],
        "usage": usage,
    }
    stop = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    if call:
        block: Json = {"type": "tool_use", "id": new_id("toolu"), "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        whole = {**block, "input": call.arguments}
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": REPLY}
        whole = {**block, "text": REPLY}
    if not body.get("stream"):
        return as_json({**message, **stop, "content": [whole]})
    return as_stream(
        [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]
    )


def responses(body: Json, call: Call | None) -> Reply:
    if call:
        item: Json = {
            "id": new_id("fc"),
            "type": "function_call",
            "call_id": new_id("call"),
            "name": call.tool,
            "arguments": json.dumps(call.arguments),
        }
    else:
        item = {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": REPLY}],
        }
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return as_stream(
        [
            {"type": "response.created", "response": {"id": "resp_1"}},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": {"id": "resp_1", "usage": usage}},
        ]
    )


def chat(body: Json, call: Call | None) -> Reply:
    base = {
        "id": new_id("chat"),
        "created": 1,
        "model": body.get("model"),
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }
    message: Json = {"role": "assistant", "content": None if call else REPLY}
    if call:
        function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
        message["tool_calls"] = [{"index": 0, "id": new_id("call"), "type": "function", "function": function}]
    choice = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    if not body.get("stream"):
        return as_json({**base, "choices": [{**choice, "message": message}]})
    return as_stream([{**base, "choices": [{**choice, "delta": message}]}], "data: [DONE]\n\n")


def gemini(body: Json, call: Call | None) -> Json:
    part: Json = {"functionCall": {"name": call.tool, "args": call.arguments}} if call else {"text": REPLY}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
    }


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


COMPLETIONS: dict[str, Callable[[Json, Call | None], Reply]] = {
    "messages": anthropic,
    "responses": responses,
    "completions": chat,
    "generateContent": lambda body, call: as_json(gemini(body, call)),
    "streamGenerateContent": lambda body, call: as_stream([gemini(body, call)]),
}
FIXED: dict[str, Json] = {"count_tokens": {"input_tokens": 1}, "countTokens": {"totalTokens": 1}, "metrics": {}}


class MockModel(ThreadingHTTPServer):
    """Use as a context manager. Append `Call`s to `script`; read `requests` or `heard()`."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Json] = []
        self.script: list[Call] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """Harnesses drop their connections when they exit."""

    def heard(self) -> str:
        """All that was sent since the last call, as JSON text."""
        requests, self.requests = self.requests, []
        return json.dumps([request["body"] for request in requests], ensure_ascii=False)

    def answer(self, path: str, body: Json) -> Reply:
        endpoint = path.partition("?")[0].rpartition("/")[2].rpartition(":")[2]  # Gemini's is `MODEL:METHOD`
        if endpoint in COMPLETIONS:
            offered = self.script and f'"{self.script[0].tool}"' in json.dumps(body.get("tools", []))
            return COMPLETIONS[endpoint](body, self.script.pop(0) if offered else None)
        if endpoint in FIXED:
            return as_json(FIXED[endpoint])
        return as_json({"error": {"message": "not mocked"}}, 404)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: MockModel

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return data

    def do_POST(self) -> None:
        raw = self.read_body()
        try:
            body = json.loads(raw or b"{}")
        except ValueError:
            body = {"raw": raw.decode(errors="replace")}
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append({"path": self.path, "headers": headers, "body": body})
        reply = self.server.answer(self.path, body)
        data = reply.text.encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def log_message(self, format: str, *args: object) -> None:
        """Stay quiet: the recorded requests are the only output."""
