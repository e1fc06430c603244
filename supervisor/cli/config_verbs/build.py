"""`config build`."""

import json

import click

from policies.errors import Failure
from policies.world import World, abbreviate
from supervisor.base.terminal import say
from supervisor.cli.hidden_files import hides_indexed_files
from supervisor.config.index.build import build_index
from supervisor.config.index.consolidation import LISTS
from supervisor.output import json_option, print_lines


@click.command()
@click.option("--live-mcp", is_flag=True, help="Start or call each MCP server, to list its tools.")
@click.option(
    "--timeout", type=click.FloatRange(0.1, 600), default=20, show_default=True, help="Seconds for each server."
)
@json_option
@click.pass_obj
def build_command(world: World, live_mcp: bool, timeout: float, as_json: bool) -> None:
    """\b
    Examples:
      acompose config build
      acompose config build --live-mcp --json
    """
    if hides_indexed_files(world):
        raise Failure("a sandbox hides your own MCP servers, which the index would lose; run this outside the seat")
    written = build_index(world, timeout if live_mcp else None)
    say(*written.notices)
    index = written.document["consolidated"]
    if as_json:
        click.echo(json.dumps(index))
    else:
        counts = ", ".join(f"{len(index[key])} {key}" for key in LISTS.values())
        print_lines(f"{'Wrote' if written.changed else 'No change to'} {abbreviate(world, written.path)}: {counts}")
