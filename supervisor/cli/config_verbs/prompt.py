"""`config prompt`."""

import click

from harness_adapters import HARNESSES, adapter_for
from policies.world import World
from supervisor.cli.hidden_files import visible_inventory
from supervisor.config.context import PartialContext, workspace_context
from supervisor.config.policy import launch_policy
from supervisor.mcp.selection import select_servers
from supervisor.output import print_lines
from supervisor.roles.roster import current_roster


@click.command()
@click.option("--role", metavar="R", help="Add this role's skills and MCP servers.")
@click.option("--harness", type=click.Choice(HARNESSES), help="Add what this harness loads here.")
@click.pass_obj
def prompt_command(world: World, role: str | None, harness: str | None) -> None:
    """\b
    Example:
      acompose config prompt --role reviewer --harness claude
    """
    adapter = adapter_for(harness) if harness else None
    servers, skills = None, []
    if role:
        roster = current_roster(world)
        slug, skills = roster.role(role).slug, roster.skill_ids_of(roster.role(role))
        if not adapter or adapter.uses_mcp:
            rules = launch_policy(world, remember=False).rules.mcp
            selection = select_servers(world, roster, slug, rules, visible_inventory(world))
            servers = [server.name for server in selection.servers]
    try:
        print_lines(*workspace_context(world, adapter, servers, skills).splitlines())
    except PartialContext as partial:
        print_lines(*partial.text.splitlines())
        raise
