"""What the inventory and `launch.mcp.deny` say of a server's tools, and of whether it starts at all."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from policies.config.launch_policy import McpRules
from policies.formats.typed_lists import phrases, readings
from policies.mcp.inventory import Entry
from policies.mcp.tool_scope import ToolScope


def is_denied(rules: McpRules, name: str) -> bool:
    return any(_matches(name, rule) for rule in rules.deny)


def is_entry_denied(rules: McpRules, name: str, entry: Entry) -> bool:
    return any(is_denied(rules, each) for each in _names(name, entry))


def denied_tools(rules: McpRules, name: str) -> Iterator[str]:
    """The tool globs of each `server/tool` denial. A server's name may hold slashes, so the last one counts."""
    for server, _, tool in (rule.strip().rpartition("/") for rule in rules.deny):
        if server and tool and _matches(name, server):
            yield tool


def tool_scope(rules: McpRules, name: str, entry: Entry, for_role: Sequence[list[str]] = ()) -> ToolScope:
    denied = [tool for each in _names(name, entry) for tool in denied_tools(rules, each)]
    allowed = [*([] if entry.allowed_tools is None else [entry.allowed_tools]), *for_role]
    # Several names are often typed as one, such as "a, b", which would match no tool.
    blocked = [tool for each in entry.all_blocked_tools for tool in readings(each)]
    return {
        "allowed": [[tool for each in tools for tool in phrases(each)] for tools in allowed],
        "blocked": list(dict.fromkeys((*blocked, *denied))),
    }


def narrowed(scope: ToolScope, other: ToolScope) -> ToolScope:
    return {
        "allowed": [*scope["allowed"], *(each for each in other["allowed"] if each not in scope["allowed"])],
        "blocked": list(dict.fromkeys((*scope["blocked"], *other["blocked"]))),
    }


def in_words(scope: ToolScope) -> str:
    """Empty for a scope that allows every tool."""
    if [] in scope["allowed"]:
        return "no tools"
    only = [f"only {', '.join(patterns)}" for patterns in scope["allowed"]]
    return "; ".join([*only, *([f"not {', '.join(scope['blocked'])}"] if scope["blocked"] else [])])


def _names(name: str, entry: Entry) -> tuple[str, str]:
    # An import that had to choose another name must not slip past a denial of the first.
    return name, entry.scope.original_name or name


def _matches(name: str, pattern: str) -> bool:
    name, pattern = name.strip().casefold(), pattern.strip().casefold()
    return name == pattern or fnmatchcase(name, pattern)
