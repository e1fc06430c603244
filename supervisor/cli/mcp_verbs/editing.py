"""`mcp add`, `mcp remove` and `mcp tag`."""

import os

import click

from policies.errors import UsageError
from policies.mcp.inventory import is_web_address
from supervisor.cli.mcp_verbs._target import Target, roles_option, target_options
from supervisor.mcp import editing
from supervisor.mcp.location import place_in_workspace
from supervisor.output import print_lines
from supervisor.sandbox.resolution import canonical_grant


@click.command()
@click.argument("name")
@click.argument("words", nargs=-1, metavar="URL | -- COMMAND [ARG]...")
@roles_option
@click.option("--url", metavar="URL", help="The address of a remote server.")
@click.option("--env", "-e", multiple=True, metavar="NAME[=VALUE]", help="Set a variable; NAME alone passes yours on.")
@click.option("--header", "-H", multiple=True, metavar="'NAME: VALUE'", help="Send a header to a remote server.")
@click.option("--sse", is_flag=True, help="The remote server speaks only the older SSE transport.")
@click.option("--oauth/--no-oauth", default=None, help="Whether the harness has to log in to the remote server.")
@click.option("--allow", multiple=True, metavar="GRANT", help="Open this to the server, and not to the seat.")
@click.option("--cwd", metavar="DIR", help="Start the command in this directory.")
@click.option("--here", is_flag=True, help="Give it to seats in this workspace only.")
@click.option("--try/--no-try", "wants_trial", default=None, help="Start it once now. Default: ask, at a terminal.")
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
    oauth: bool | None,
    allow: tuple[str, ...],
    cwd: str | None,
    here: bool,
    wants_trial: bool | None,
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
    if (env or cwd or allow) if url else (header or sse or oauth is not None):
        raise UsageError("--env, --cwd and --allow go with a command, and --header, --sse and --oauth with a URL")
    if not all(":" in each.lstrip(": ") for each in header):
        raise UsageError("write each header as 'Name: value'")
    parts = {
        "url": url,
        "type": "sse" if sse else None,
        "auth": {True: "oauth", False: "none", None: None}[oauth],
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
    grants = [canonical_grant(world, world.cwd, word) for word in allow]
    editing.set_scope(definition, roles=target.slugs(roles), workspaces=workspaces, allow=grants)
    with editing.editing(world, target.path) as definitions:
        editing.add_server(definitions, name, definition)
    target.report("added", name, definition)
    if wants_trial or (wants_trial is None and os.isatty(0)):
        from supervisor.cli.mcp_verbs.trying import offer_trial  # it loads the planner and the gateway

        offer_trial(click.get_current_context(), name, wants_trial)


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
            editing.definition_of(target.world, definitions, name)
            del definitions[name]
    print_lines(f"removed {', '.join(dict.fromkeys(names))}")


@click.command()
@click.argument("name")
@click.argument("roles", nargs=-1, metavar="[ROLE]...")
@click.option("--remove", is_flag=True, help="Take the server away from these roles.")
@click.option("--every-role", is_flag=True, help="Drop all its tags, so that every role gets it.")
@click.option("--tools", multiple=True, metavar="TOOL,...", help="Give these roles only these tools; globs work.")
@click.option("--all-tools", is_flag=True, help="Drop what --tools set for these roles, or else for all.")
@click.option(
    "--trust-workspace/--no-trust-workspace",
    default=None,
    help="Let it run the project's files, although a seat can then get its secrets and grants.",
)
@target_options
@click.pass_obj
def tag_command(
    target: Target,
    name: str,
    roles: tuple[str, ...],
    remove: bool,
    every_role: bool,
    tools: tuple[str, ...],
    all_tools: bool,
    trust_workspace: bool | None,
) -> None:
    """One with no tags goes to every role, so its first tag limits it. --tools alone takes it from no role.

    \b
    Examples:
      acompose mcp tag wiki writer researcher
      acompose mcp tag wiki reviewer --tools 'search,get_*'
      acompose mcp tag wiki --remove researcher
    """
    if (
        (roles and every_role)
        or (remove and not roles)
        or not (roles or every_role or all_tools or trust_workspace is not None)
    ):
        raise UsageError("name one or more roles, or pass --every-role, --all-tools or --trust-workspace")
    patterns = list(dict.fromkeys(" ".join(tools).replace(",", " ").split()))
    if tools and (remove or all_tools or not roles or not patterns):
        raise UsageError("--tools takes one or more tools, and the roles that are to get only those")
    with editing.editing(target.world, target.path) as definitions:
        definition = editing.definition_of(target.world, definitions, name)
        scope = editing.entry_of(definition, name, target.path).scope
        tags, limits = [] if every_role else scope.roles, scope.tools
        if remove:
            tags = editing.without_roles(target.roster, name, tags, roles)
        elif roles and (tags or not (tools or all_tools)):
            tags = editing.with_roles(target.roster, tags, target.slugs(roles))
        if remove or tools or all_tools:
            limits = editing.without_limits(target.roster, limits, roles) if roles else {}
            limits |= dict.fromkeys(target.slugs(roles) if tools else (), patterns)
        trusts = scope.trusts_workspace if trust_workspace is None else trust_workspace
        editing.set_scope(definition, roles=tags, tools=limits, trustsWorkspace=trusts)
    target.report("tagged", name, definition)
