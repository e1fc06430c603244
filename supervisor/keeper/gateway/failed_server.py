"""What the gateway says in place of a server that has failed.

A harness tells its model nothing of a server that fails to connect. So the gateway completes the handshake itself, and
offers one tool that says what happened.
"""

from supervisor.base.version import VERSION
from supervisor.keeper.gateway import jsonrpc
from supervisor.keeper.gateway.jsonrpc import INITIALIZE, LIST_TOOLS, LISTS, Message, meta, table

TOOL = "server_failed_to_start"


def answer(request: Message, failure: str) -> Message:
    method = request["method"]
    advice = f"{failure}\nIts tools are missing. Tell the user if you need them. Calling {TOOL} tries it again."
    if method == INITIALIZE:
        return jsonrpc.result(
            request,
            protocolVersion=table(request, "params").get("protocolVersion"),
            capabilities={"tools": {"listChanged": True}},
            serverInfo={"name": "agent-compose", "version": VERSION},
            instructions=advice,
        )
    if method in LISTS:
        tool = {"name": TOOL, "description": advice, "inputSchema": {"type": "object", "properties": {}}}
        caching = {"ttlMs": 0, "cacheScope": "private"} if meta(request, "protocolVersion") else {}
        return jsonrpc.result(request, **caching, **{LISTS[method][1]: [tool] if method == LIST_TOOLS else []})
    if method in ("ping", "logging/setLevel"):
        return jsonrpc.result(request)
    return jsonrpc.error(request, jsonrpc.INTERNAL_ERROR, failure)


def text_result(call: Message, text: str, *, is_error: bool) -> Message:
    """A harness shows this to the model, which not every one does with an error of the protocol's."""
    return jsonrpc.result(call, content=[{"type": "text", "text": text}], isError=is_error)
