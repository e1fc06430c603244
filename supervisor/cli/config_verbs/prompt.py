"""`config prompt`."""

import click

from harness_adapters import HARNESSES, adapter_for
from policies.world import World
from supervisor.cli.output import print_lines
from supervisor.config.context import PartialContext, workspace_context


@click.command()
@click.option("--harness", type=click.Choice(HARNESSES), help="Add what this harness loads here.")
@click.pass_obj
def command(world: World, harness: str | None) -> None:
    """Print what every seat is told of the config. A launch adds its role's skills and servers.

    \b
    Example:
      acompose config prompt --harness claude
    """
    try:
        print_lines(*workspace_context(world, adapter_for(harness) if harness else None, None, ()).splitlines())
    except PartialContext as partial:
        print_lines(*partial.text.splitlines())
        raise
