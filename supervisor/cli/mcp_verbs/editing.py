"""`mcp add`, `mcp remove` and `mcp tag`."""

import click

from policies.errors import UsageError
from policies.mcp.inventory import is_web_address
from supervisor.cli.mcp_verbs._target import Target, roles_option, target_options
from supervisor.mcp import editing
from supervisor.mcp.location import place_in_workspace
from supervisor.output import print_lines


@click.command()
@click.argument("name")
@click.argument("words", nargs=-1, metavar="URL | -- COMMAND [ARG]...")
@roles_option
@click.option("--url", metavar="URL", help="The address of a remote server.")
@click.option("--env", "-e", multiple=True, metavar="NAME[=VALUE]", help="Set a variable; NAME alone passes yours on.")
@click.option("--header", "-H", multiple=True, metavar="'NAME: VALUE'", help="Send a header to a remote server.")
@click.option("--sse", is_flag=True, help="The remote server speaks only the older SSE transport.")
@click.option("--cwd", metavar="DIR", help="Start the command in this directory.")
@click.option("--here", is_flag=True, help="Give it to seats in this workspace only.")
@target_options
@click.pass_obj
def add_command(
    target: Target,
    name: str,
    words: tuple[str, ...],
    roles: tuple[str, ...],
    url: str | None,
    env: tuple[str, ...],
    header: tuple[str, ...],
    sse: bool,
    cwd: str | None,
    here: bool,
) -> None:
    """Write a secret as '${VAR}', in single quotes, to keep it out of the file.

    \b
    Examples:
      acompose mcp add github --role engineer -e GITHUB_TOKEN -- npx -y github-mcp
      acompose mcp add wiki https://wiki.example/mcp -H 'Authorization: Bearer ${WIKI_TOKEN}'
    """
    if url is None and len(words) == 1 and is_web_address(words[0]):
        url, words = words[0], ()
    if bool(url) == bool(words):
        raise UsageError("give either a URL or, after --, a command")
    if (env or cwd) if url else (header or sse):
        raise UsageError("--env and --cwd go with a command, and --header and --sse with a URL")
    if not all(":" in each.lstrip(": ") for each in header):
        raise UsageError("write each header as 'Name: value'")
    parts = {
        "url": url,
        "type": "sse" if sse else None,
        "headers": {key.strip(): value.strip() for key, _, value in (each.partition(":") for each in header)},
        "command": words[0] if words else None,
        "args": list(words[1:]),
        "env": {key: value if sign else f"${{{key}}}" for key, sign, value in (each.partition("=") for each in env)},
        "cwd": cwd,
    }
    world = target.world
    definition = {key: value for key, value in parts.items() if value}
    entry = editing.entry_of(definition, name, "the new server")
    definition = editing.runnable_anywhere(world, definition, entry, world.cwd)
    workspaces = [str(place_in_workspace(world)[0])] if here else []
    editing.set_scope(definition, roles=target.slugs(roles), workspaces=workspaces)
    with editing.editing(world, target.path) as definitions:
        editing.add_server(definitions, name, definition)
    target.report("added", name, definition)


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@target_options
@click.pass_obj
def remove_command(target: Target, names: tuple[str, ...]) -> None:
    """\b
    Example:
      acompose mcp remove wiki
    """
    with editing.editing(target.world, target.path) as definitions:
        for name in dict.fromkeys(names):
            editing.definition_of(definitions, name)
            del definitions[name]
    print_lines(f"removed {', '.join(dict.fromkeys(names))}")


@click.command()
@click.argument("name")
@click.argument("roles", nargs=-1, metavar="[ROLE]...")
@click.option("--remove", is_flag=True, help="Take the server away from these roles.")
@click.option("--every-role", is_flag=True, help="Drop all its tags, so that every role gets it.")
@click.option("--all-tools", is_flag=True, help="Start it although its allowedTools or blockedTools will not hold.")
@target_options
@click.pass_obj
def tag_command(
    target: Target, name: str, roles: tuple[str, ...], remove: bool, every_role: bool, all_tools: bool
) -> None:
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
