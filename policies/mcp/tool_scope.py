"""Which of a server's tools a seat may list and call."""

from fnmatch import fnmatchcase
from typing import TypedDict


class ToolScope(TypedDict):
    """Both hold globs, so a literal name goes through `glob.escape`."""

    allowed: list[list[str]]
    """A tool has to match something in each list. No lists allow every tool, and an empty list allows none."""
    blocked: list[str]
    """These match in any letter case."""


def permits(scope: ToolScope, tool: str) -> bool:
    is_allowed = all(any(fnmatchcase(tool, pattern) for pattern in patterns) for patterns in scope["allowed"])
    return is_allowed and not any(fnmatchcase(tool.casefold(), pattern.casefold()) for pattern in scope["blocked"])
