"""The `launch` section of the governed config."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from pydantic import Field

from policies.config.usage_limits import UsageLimits
from policies.formats.documents import Model
from policies.sandbox.reach import ReachRules

Pause = Literal["always", "never", "changed"]


class McpRules(Model):
    deny: tuple[str, ...] = ()
    """Names or globs of servers, and of their tools as `server/tool`."""
    caller_scope: bool = Field(default=True, alias="callerScope")


class LaunchRules(Model):
    pause: Pause = "changed"
    checkpoints: bool = True
    steps: dict[str, Literal["warn", "refuse"]] = Field(default_factory=dict)
    roles: tuple[str, ...] | None = None
    harnesses: tuple[str, ...] | None = None
    mcp: McpRules = Field(default_factory=McpRules.model_construct)
    sandbox: ReachRules = Field(default_factory=ReachRules.model_construct)
    limits: UsageLimits = Field(default_factory=UsageLimits.model_construct)


class LaunchPolicy(NamedTuple):
    """The section as resolved over all scopes."""

    rules: LaunchRules
    locks: Mapping[str, str] = {}
    """For each locked key (`pause`, `sandbox.mode`, `sandbox.allow`, ...), who locks it: `managed.json (org)`."""
    notices: tuple[str, ...] = ()
    """Lines for the user, such as what a checkout asked for and is not yet trusted with."""
    network_ceilings: tuple[tuple[str, ...], ...] = ()
    """The lists whose common part is `sandbox.network.allow`: the trusted one, and those of untrusted files."""

    def locked_together(self, first: str, second: str) -> bool:
        """Whether one file locks both keys. Only then is the one a part of the other's limit, and no way around it."""
        return first in self.locks and self.locks[first] == self.locks.get(second)

    def forbids_caller_scope(self) -> str | None:
        """The key that refuses a caller's own MCP flags, if any. We cannot check the servers that those start."""
        if not self.rules.mcp.caller_scope:
            return "mcp.callerScope"
        if "mcp.deny" in self.locks and not self.locked_together("mcp.deny", "mcp.callerScope"):
            return "mcp.deny"
        return None
