"""The MCP servers that a launch selects. Four steps go by them, and `mcp-scope` reports a failure."""

import contextlib
from functools import cache

from policies.config.launch_policy import LaunchPolicy, McpRules
from policies.errors import BadInput
from supervisor.mcp.selection import Selection, select_servers
from supervisor.planner.launch import Launch


def selection_for(launch: Launch, policy: LaunchPolicy) -> Selection | None:
    """None if the role's servers are not in force: the harness has no MCP, or the caller's flags replace them."""
    if not launch.is_role or not launch.harness.uses_mcp or launch.harness.brings_own_scope(launch.arguments):
        return None
    return _select(launch, policy.rules.mcp)


def selection_if_readable(launch: Launch, policy: LaunchPolicy) -> Selection | None:
    with contextlib.suppress(BadInput):
        return selection_for(launch, policy)
    return None


@cache
def _select(launch: Launch, rules: McpRules) -> Selection:
    selection = select_servers(launch.world, launch.roster, launch.role_slug, rules)
    if not launch.parent:
        return selection
    parents = launch.parent["servers"]
    beyond = {each.name: "the parent seat does not have it" for each in selection.servers if each.name not in parents}
    servers = tuple(each for each in selection.servers if each.name not in beyond)
    return selection._replace(servers=servers, omitted={**selection.omitted, **beyond})
