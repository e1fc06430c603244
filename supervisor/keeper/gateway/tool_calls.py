"""Holding a harness to the tools that its role may use."""

from typing import TYPE_CHECKING

from policies.mcp.tool_scope import ToolScope, permits
from supervisor.keeper.gateway.jsonrpc import CALL, Message, table, tools_in

if TYPE_CHECKING:
    from policies.audit import CallOutcome


def is_ambiguous(message: Message) -> bool:
    """Whether a server could read another method or tool in it than we do. Go, for one, ignores the case of keys."""
    method = message.get("method", "")
    if method.casefold().strip() == CALL and (method != CALL or "id" not in message):
        return True
    return _has_variant(message, "method", "params", "id") or (
        method == CALL and _has_variant(table(message, "params"), "name")
    )


def _has_variant(members: dict[str, object], *names: str) -> bool:
    return any(key not in names and key.casefold() in names for key in members)


def may_call(scope: ToolScope, tool: object) -> bool:
    return isinstance(tool, str) and permits(scope, tool) and permits(scope, tool.strip())


def within_scope(scope: ToolScope, answer: Message) -> Message:
    """The answer less the tools that it may not list. If it lists none of those, it is the same object."""
    listed = table(answer, "result").get("tools")
    if not isinstance(listed, list) or not (scope["allowed"] or scope["blocked"]):
        return answer
    tools = [tool for tool in tools_in(answer) if may_call(scope, tool["name"])]
    return answer if len(tools) == len(listed) else answer | {"result": answer["result"] | {"tools": tools}}


def outcome_of(answer: Message) -> "CallOutcome":
    result = table(answer, "result")
    if "error" in answer or result.get("isError"):
        return "error"
    return "needs-input" if result.get("resultType") == "input_required" else "ok"
