"""`init`."""

import click

from policies.errors import Failure
from policies.world import World
from supervisor.base.environment import KEEPER
from supervisor.doctor.setup import set_up


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Ask nothing: every role gets each imported server.")
@click.pass_obj
def init_command(world: World, yes: bool) -> None:
    """It only adds to the inventory, so it is safe to run again.

    \b
    Example:
      acompose init
    """
    if world.variable(KEEPER):
        raise Failure("a sandbox hides the inventory and your own MCP servers; run this outside the seat")
    set_up(world, yes)
