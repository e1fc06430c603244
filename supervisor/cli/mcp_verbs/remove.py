"""`mcp remove`."""

import click

from supervisor.cli.mcp_verbs._target import Target, target_options
from supervisor.mcp import editing
from supervisor.output import print_lines


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@target_options
@click.pass_obj
def command(target: Target, names: tuple[str, ...]) -> None:
    """\b
    Example:
      acompose mcp remove wiki
    """
    with editing.editing(target.world, target.path) as definitions:
        for name in dict.fromkeys(names):
            editing.definition_of(definitions, name)
            del definitions[name]
    print_lines(f"removed {', '.join(dict.fromkeys(names))}")
