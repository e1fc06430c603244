"""The one table of the keys of `launch.sandbox` that take something from a seat. `mode` and `allow` are not among them.

A limit that is set asks for a sandbox and a supervised child, keeps its seats' homes apart, and can be locked.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from policies.sandbox.reach import ReachRules


class Limit(NamedTuple):
    term: str
    """The field of `Terms` that holds its merged value. That field's default limits nothing."""
    is_set: Callable[["ReachRules"], bool]
    is_denial: bool
    """It is a list of things to close, so every scope's entries hold."""


LIMITS = {
    "workspace": Limit("read_only", lambda rules: rules.workspace == "read", is_denial=False),
    "hide": Limit("hide", lambda rules: bool(rules.hide), is_denial=True),
    "network.allow": Limit(
        "network", lambda rules: bool(rules.network and rules.network.allow is not None), is_denial=False
    ),
    "secrets": Limit("secrets", lambda rules: bool(rules.secrets), is_denial=False),
}


def limits_set(rules: "ReachRules") -> list[str]:
    return [key for key, limit in LIMITS.items() if limit.is_set(rules)]
