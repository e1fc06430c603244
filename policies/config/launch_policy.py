"""The `launch` section of the governed config."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from pydantic import Field

from policies.formats.documents import Model
from policies.sandbox.reach import ReachRules

Pause = Literal["always", "never", "changed"]


class McpRules(Model):
    deny: tuple[str, ...] = ()
    caller_scope: bool = Field(default=True, alias="callerScope")


class LaunchRules(Model):
    pause: Pause = "changed"
    steps: dict[str, Literal["warn", "refuse"]] = Field(default_factory=dict)
    roles: tuple[str, ...] | None = None
    harnesses: tuple[str, ...] | None = None
    mcp: McpRules = Field(default_factory=McpRules.model_construct)
    sandbox: ReachRules = Field(default_factory=ReachRules.model_construct)


class LaunchPolicy(NamedTuple):
    """The section as resolved over all scopes."""

    rules: LaunchRules
    locks: Mapping[str, str] = {}
    """For each locked key (`pause`, `sandbox.mode`, `sandbox.allow`, ...), who locks it: `managed.json (org)`."""
    notices: tuple[str, ...] = ()
    """Lines for the user, such as what a checkout asked for and is not yet trusted with."""
