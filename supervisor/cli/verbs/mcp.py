"""`mcp`: list and edit the inventory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import click

from harness_adapters import all_adapters
from policies.errors import UsageError
from policies.inventory import is_web_address
from policies.roster import Roster
from policies.world import World, abbreviate, expand
from supervisor.cli.output import json_option, print_json, print_lines, print_table
from supervisor.compose.roster import current_roster
from supervisor.config.policy import launch_policy
from supervisor.handoff.terminal import say
from supervisor.inventory import editing, importing
from supervisor.inventory.listing import audience_of, lines_of, record_of
from supervisor.inventory.location import inventory_path, load_inventory, place_in_workspace
from supervisor.inventory.masking import masked_line
from supervisor.inventory.selection import roles_of, select_servers

F = TypeVar("F", bound=Callable[..., Any])


@dataclass
class _Target:
    """The inventory and roster that a command works on."""

    world: World
    inventory: str | None = None
    person_source: str | None = None

    @cached_property
    def path(self) -> Path:
        return expand(self.world, self.inventory, self.world.cwd) if self.inventory else inventory_path(self.world)

    @cached_property
    def roster(self) -> Roster:
        source = expand(self.world, self.person_source, self.world.cwd) if self.person_source else None
        return current_roster(self.world, source)

    def slugs(self, names: tuple[str, ...]) -> list[str]:
        return editing.slugs_of(self.roster, names) if names else []

    def report(self, verb: str, name: str, definition: editing.Definition) -> None:
        first, second = lines_of(name, editing.entry_of(definition, name, self.path))
        print_lines(f"{verb} {first}", second)


def _target_options(function: F) -> F:
    """These may come before or after the subcommand."""

    def remember(context: click.Context, option: click.Parameter, value: str | None) -> None:
        if not isinstance(context.obj, _Target):
            context.obj = _Target(context.obj)
        if value:
            setattr(context.obj, str(option.name), value)

    for flag, metavar, text in (
        ("--person-source", "DIR", "Take the roles from this person package."),
        ("--inventory", "FILE", "Use this inventory, not ~/.mcporter/mcporter.json."),
    ):
        function = click.option(flag, metavar=metavar, help=text, callback=remember, expose_value=False)(function)
    return function


_role_option = click.option("--role", metavar="ROLE", help="Show what this role gets here, and what it does not.")
_roles_option = click.option(
    "--role", "roles", metavar="ROLE", multiple=True, help="Give it only to this role; repeatable. Default: every role."
)


@click.group(invoke_without_command=True)
@_role_option
@_target_options
@json_option
@click.pass_context
def command(context: click.Context, role: str | None, as_json: bool) -> None:
    """List or edit the MCP servers that roles get.

    \b
    Examples:
      acompose mcp
      acompose mcp --role engineer
      acompose mcp add docs --role writer -- npx -y docs-mcp
    """
    if not context.invoked_subcommand:
        context.invoke(list_, role=role, as_json=as_json)
    elif role is not None or as_json:
        raise UsageError(f"put --role and --json after `{context.invoked_subcommand}`")


@command.command("list")
@_role_option
@_target_options
@json_option
@click.pass_obj
def list_(target: _Target, role: str | None, as_json: bool) -> None:
    """The same as `mcp` alone.

    \b
    Example:
      acompose mcp list --json
    """
    if role is None:
        _list_all(target, as_json)
    else:
        _list_for_role(target, role, as_json)


def _list_all(target: _Target, as_json: bool) -> None:
    entries = load_inventory(target.world, target.path)
    if as_json:
        print_json({"inventory": target.path, "servers": [record_of(*item) for item in entries.items()]})
    elif entries:
        rows = [(name, audience_of(entry), masked_line(entry)) for name, entry in entries.items()]
        print_table(("NAME", "FOR", "SERVER"), rows)
    else:
        print_lines(f"{abbreviate(target.world, target.path)} has no servers; add one with `agent-compose mcp add`")
    # After the listing, which shows the tag that needs fixing.
    for name, entry in entries.items():
        if entry.scope.roles:
            roles_of(target.roster, name, entry, target.path)


def _list_for_role(target: _Target, role: str, as_json: bool) -> None:
    slug, *others = target.slugs((role,))
    if others:
        raise UsageError("--role takes one role here")
    rules = launch_policy(target.world, remember=False).rules.mcp
    selection = select_servers(target.world, target.roster, slug, rules, target.path)
    say(*selection.warnings)
    kept = [server.name for server in selection.servers]
    if as_json:
        omitted = [
            {"name": name, "reason": reason, "admit": selection.admissions.get(name)}
            for name, reason in selection.omitted.items()
        ]
        counts = {"role": slug, "inventory": target.path, "tagged": selection.tagged}
        print_json({**counts, "selected": kept, "omitted": omitted, "warnings": selection.warnings})
    else:
        print_lines(selection.summary, *(f"+ {name}" for name in kept), *(f"- {name}" for name in selection.omitted))


@command.command()
@click.argument("name")
@click.argument("words", nargs=-1, metavar="URL | -- COMMAND [ARG]...")
@_roles_option
@click.option("--url", metavar="URL", help="The address of a remote server.")
@click.option("--env", "-e", multiple=True, metavar="NAME[=VALUE]", help="Set a variable; NAME alone passes yours on.")
@click.option("--header", "-H", multiple=True, metavar="'NAME: VALUE'", help="Send a header to a remote server.")
@click.option("--cwd", metavar="DIR", help="Start the command in this directory.")
@click.option("--here", is_flag=True, help="Give it to seats in this workspace only.")
@_target_options
@click.pass_obj
def add(
    target: _Target,
    name: str,
    words: tuple[str, ...],
    roles: tuple[str, ...],
    url: str | None,
    env: tuple[str, ...],
    header: tuple[str, ...],
    cwd: str | None,
    here: bool,
) -> None:
    """Add a server. Write a secret as '${VAR}', in single quotes, to keep it out of the file.

    \b
    Examples:
      acompose mcp add github --role engineer -e GITHUB_TOKEN -- npx -y github-mcp
      acompose mcp add wiki https://wiki.example/mcp -H 'Authorization: Bearer ${WIKI_TOKEN}'
    """
    if url is None and len(words) == 1 and is_web_address(words[0]):
        url, words = words[0], ()
    if bool(url) == bool(words):
        raise UsageError("give either a URL or, after --, a command")
    if (env or cwd) if url else header:
        raise UsageError("--env and --cwd go with a command, and --header with a URL")
    if not all(":" in each.lstrip(": ") for each in header):
        raise UsageError("write each header as 'Name: value'")
    parts = {
        "url": url,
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


@command.command()
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@_target_options
@click.pass_obj
def remove(target: _Target, names: tuple[str, ...]) -> None:
    """Remove servers from the inventory.

    \b
    Example:
      acompose mcp remove wiki
    """
    with editing.editing(target.world, target.path) as definitions:
        for name in dict.fromkeys(names):
            editing.definition_of(definitions, name)
            del definitions[name]
    print_lines(f"removed {', '.join(dict.fromkeys(names))}")


@command.command()
@click.argument("name")
@click.argument("roles", nargs=-1, metavar="[ROLE]...")
@click.option("--remove", is_flag=True, help="Take the server away from these roles.")
@click.option("--every-role", is_flag=True, help="Drop all its tags, so that every role gets it.")
@click.option("--all-tools", is_flag=True, help="Start it although its allowedTools or blockedTools will not hold.")
@_target_options
@click.pass_obj
def tag(target: _Target, name: str, roles: tuple[str, ...], remove: bool, every_role: bool, all_tools: bool) -> None:
    """Give a server to roles. One with no tags goes to every role, so its first tag limits it.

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


@command.command("import")
@click.argument("name", required=False)
@_roles_option
@click.option("--from", "origin", metavar="HARNESS|FILE", help="Whose definition to take, where several differ.")
@click.option("--as", "new_name", metavar="NAME", help="Its name in the inventory.")
@click.option("--replace", is_flag=True, help="Overwrite the inventory's definition. Its roles stay.")
@_target_options
@json_option
@click.pass_obj
def import_(
    target: _Target,
    name: str | None,
    roles: tuple[str, ...],
    origin: str | None,
    new_name: str | None,
    replace: bool,
    as_json: bool,
) -> None:
    """Copy a server from a harness's own configuration. Without NAME, list what there is.

    A project's server is copied as it is now, and only seats in this workspace get it.

    \b
    Examples:
      acompose mcp import
      acompose mcp import postgres --role engineer
    """
    world = target.world
    if name is None and (roles or origin or new_name or replace):
        raise UsageError("name the server to import; `agent-compose mcp import` lists them")
    candidates, problems = importing.discover(world, all_adapters())
    say(*problems)
    if name is None:
        _list_candidates(world, candidates, as_json)
        return
    candidate = importing.choose(world, candidates, name, origin)
    slugs = target.slugs(roles)
    with editing.editing(world, target.path) as definitions:
        name = importing.import_server(definitions, target.path, target.roster, candidate, slugs, new_name, replace)
    if as_json:
        print_json(record_of(name, editing.entry_of(definitions[name], name, target.path)))
    else:
        target.report("imported", name, definitions[name])


def _list_candidates(world: World, candidates: list[importing.Candidate], as_json: bool) -> None:
    if as_json:
        print_json([each.record() for each in candidates])
    elif candidates:
        rows = [
            (
                each.found.name,
                each.harness,
                each.found.scope,
                abbreviate(world, each.found.path),
                masked_line(each.entry),
            )
            for each in candidates
        ]
        print_table(("NAME", "HARNESS", "SCOPE", "FILE", "SERVER"), rows)
    else:
        print_lines("no harness defines an MCP server here")
