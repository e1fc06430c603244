"""The `launch` section of the governed config."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from policies.documents import Model
from policies.reach import ReachRules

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


@dataclass(frozen=True)
class LaunchPolicy:
    """The section as resolved over all scopes."""

    rules: LaunchRules
    locks: dict[str, str] = field(default_factory=dict)
    """For each locked key (`pause`, `sandbox.mode`, `sandbox.allow`, ...), who locks it: `managed.json (org)`."""
    notices: tuple[str, ...] = ()
    """Lines for the user, such as what a checkout asked for and is not yet trusted with."""
