"""Entries as `mcp` and `init` print them."""

from typing import Any

from policies.mcp.inventory import Entry
from supervisor.mcp.masking import masked, masked_line


def record_of(name: str, entry: Entry) -> dict[str, Any]:
    return {"name": name, "roles": entry.scope.roles, "workspaces": entry.scope.workspaces, **masked(entry)}


def audience_of(entry: Entry) -> str:
    scope = entry.scope
    words = ", ".join(scope.roles) or "every role"
    if scope.workspaces:
        words += f" in {', '.join(scope.workspaces)}"
    if entry.switched_off:
        return f"{words}, but disabled"
    if entry.tool_filter and not scope.all_tools:
        return f"{words}, but left out because of {entry.tool_filter}"
    return words


def lines_of(name: str, entry: Entry) -> list[str]:
    return [f"{name}: {masked_line(entry)}", f"  for {audience_of(entry)}"]
