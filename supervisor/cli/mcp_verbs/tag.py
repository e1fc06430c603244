"""`mcp tag`."""

import click

from policies.errors import UsageError
from supervisor.cli.mcp_verbs._target import Target, target_options
from supervisor.mcp import editing


@click.command()
@click.argument("name")
@click.argument("roles", nargs=-1, metavar="[ROLE]...")
@click.option("--remove", is_flag=True, help="Take the server away from these roles.")
@click.option("--every-role", is_flag=True, help="Drop all its tags, so that every role gets it.")
@click.option("--all-tools", is_flag=True, help="Start it although its allowedTools or blockedTools will not hold.")
@target_options
@click.pass_obj
def command(target: Target, name: str, roles: tuple[str, ...], remove: bool, every_role: bool, all_tools: bool) -> None:
    """One with no tags goes to every role, so its first tag limits it.

    \b
    Examples:
      acompose mcp tag wiki writer researcher
      acompose mcp tag wiki --remove researcher
    """
    if (roles and every_role) or (remove and not roles) or not (roles or every_role or all_tools):
        raise UsageError("name one or more roles, or pass --every-role or --all-tools")
    with editing.editing(target.world, target.path) as definitions:
        definition = editing.definition_of(definitions, name)
        tags = editing.entry_of(definition, name, target.path).scope.roles
        if remove:
            tags = editing.without_roles(target.roster, name, tags, roles)
        elif roles:
            tags = editing.with_roles(target.roster, tags, target.slugs(roles))
        editing.set_scope(definition, roles=[] if every_role else tags, **({"allTools": True} if all_tools else {}))
    target.report("tagged", name, definition)
