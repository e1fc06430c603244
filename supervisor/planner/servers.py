"""The MCP servers that a launch selects. Four steps go by them, and `mcp-scope` reports a failure."""

import contextlib
from functools import cache

from policies.config.launch_policy import LaunchPolicy, McpRules
from policies.errors import BadInput
from policies.mcp.servers import Server
from supervisor.mcp.selection import Selection, ServerTerms, select_servers
from supervisor.mcp.tool_limits import in_words, narrowed
from supervisor.planner.launch import Launch
from supervisor.planner.terms import terms_of


def selection_for(launch: Launch, policy: LaunchPolicy) -> Selection | None:
    """None if the role's servers are not in force: the harness has no MCP, or the caller's flags replace them."""
    if not launch.is_role or not launch.harness.uses_mcp or launch.harness.brings_own_scope(launch.arguments):
        return None
    return _select(launch, policy.rules.mcp, terms_of(launch, policy).mode != "off")


def selection_if_readable(launch: Launch, policy: LaunchPolicy) -> Selection | None:
    with contextlib.suppress(BadInput):
        return selection_for(launch, policy)
    return None


@cache
def _select(launch: Launch, rules: McpRules, is_confined: bool) -> Selection:
    selection = select_servers(launch.world, launch.roster, launch.role_slug, rules, is_confined=is_confined)
    for server in selection.servers:
        terms = selection.terms[server.name]
        if launch.parent:
            if (parents := launch.parent["servers"].get(server.name)) is None:
                selection = selection.without(server.name, "the parent seat does not have it")
                continue
            terms = terms._replace(tools=narrowed(terms.tools, parents))
        if terms.is_direct and server.url and (obstacle := _obstacle(launch, server, terms)):
            if terms.needs_login:
                selection = selection.without(server.name, f"it needs an OAuth login, and {obstacle}", warn=True)
                continue
            terms = terms._replace(is_direct=False)
        selection = selection._replace(terms={**selection.terms, server.name: terms})
    return selection


def _obstacle(launch: Launch, server: Server, terms: ServerTerms) -> str | None:
    """Why the harness cannot be left to connect to a remote server by itself."""
    harness = launch.harness
    if not harness.connects_to(launch.world, launch.arguments, server):
        return f"{harness.name} cannot be given its address and headers"
    if in_words(terms.tools) and not harness.limits_tools(terms.tools):
        return f"{harness.name} cannot hold it to its tools ({in_words(terms.tools)})"
    return None
