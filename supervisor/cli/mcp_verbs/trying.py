"""`mcp try`, which `mcp add` offers too."""

import os

import click

from policies.errors import Failure, UsageError, unknown
from supervisor.cli.mcp_verbs._target import Target, target_options
from supervisor.doctor.server_trial import can_try, report_of, try_servers
from supervisor.mcp.location import load_inventory
from supervisor.mcp.team_servers import team_servers
from supervisor.output import json_option, print_json, print_lines


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--role", metavar="ROLE", help="Start them as this role would. Default: the first that gets each.")
@target_options
@json_option
@click.pass_obj
def try_command(target: Target, names: tuple[str, ...], role: str | None, as_json: bool) -> None:
    """Each starts in its sandbox. What it answers and downloads is kept, so the next launch here does not wait for it.

    \b
    Examples:
      acompose mcp try
      acompose mcp try github --json
    """
    if target.inventory or target.person_source:
        raise UsageError("servers are tried as a launch starts them; leave out --inventory and --person-source")
    known = load_inventory(target.world, target.path) | team_servers(target.world).approved
    for name in (name for name in names if name not in known):
        raise Failure(unknown("server", name, known))
    if not can_try(target.world):
        raise Failure("servers are tried for one repository; run `agent-compose mcp try` in one of yours")
    tried = try_servers(target.world, names or None, role)
    if as_json:
        print_json([{"name": each.name, "role": each.role, "tools": each.tools, "cause": each.cause} for each in tried])
    else:
        print_lines(*map(report_of, tried) if tried else ["no role gets a server here"])
    if any(each.tools is None and not (each.terms and each.terms.is_direct) for each in tried):
        raise click.exceptions.Exit(1)


def offer_trial(context: click.Context, name: str, wanted: bool | None) -> None:
    """`wanted` is what a flag said. Without one, only somebody at a terminal is asked."""
    target: Target = context.obj
    if wanted is None and os.isatty(0) and os.isatty(1) and can_try(target.world) and not target.inventory:
        wanted = click.confirm("Try it now, so that the first launch does not wait for it?", default=True)
    if wanted:
        context.invoke(try_command, names=(name,))
