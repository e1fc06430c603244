"""`config push`."""

from typing import Any

import click

from policies.world import World
from supervisor.cli.config_verbs._sync import sync, sync_options


@click.command()
@sync_options
@click.pass_obj
def command(world: World, /, **options: Any) -> None:
    """A conflict is shown, and that file is left.

    \b
    Examples:
      acompose config push --dry-run
      acompose config push --prefer local
    """
    sync(world, push=True, **options)
