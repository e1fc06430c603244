"""`mcp import`."""

import click

from harness_adapters import all_adapters
from policies.errors import UsageError
from policies.world import World, abbreviate
from supervisor.base.terminal import say
from supervisor.cli.hidden_files import visible_inventory
from supervisor.cli.mcp_verbs._target import Target, roles_option, target_options
from supervisor.mcp import editing, importing
from supervisor.mcp.masking import masked_line, record_of
from supervisor.output import json_option, print_json, print_lines, print_table


@click.command()
@click.argument("name", required=False)
@roles_option
@click.option("--from", "origin", metavar="HARNESS|FILE", help="Whose definition to take, where several differ.")
@click.option("--as", "new_name", metavar="NAME", help="Its name in the inventory.")
@click.option("--replace", is_flag=True, help="Overwrite the inventory's definition. Its roles stay.")
@target_options
@json_option
@click.pass_obj
def import_command(
    target: Target,
    name: str | None,
    roles: tuple[str, ...],
    origin: str | None,
    new_name: str | None,
    replace: bool,
    as_json: bool,
) -> None:
    """Without NAME, list what there is.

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
        visible_inventory(world)  # where that is hidden, so are the harnesses' own servers
        _list_candidates(world, candidates, as_json)
        return
    candidate = importing.choose(world, candidates, name, origin)
    slugs = target.slugs(roles)
    with editing.editing(world, target.path) as definitions:
        name = importing.import_server(definitions, target.path, target.roster, candidate, slugs, new_name, replace)
    say(*candidate.caveats)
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
