"""`init`."""

import click

from policies.world import World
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
    set_up(world, yes)
