"""`config pull`."""

from typing import Any

import click

from policies.world import World
from supervisor.cli.config_verbs._sync import sync, sync_options


@click.command()
@sync_options
@click.pass_obj
def command(world: World, /, **options: Any) -> None:
    """The first pull asks for a token. Scripts can set AGENT_COMPOSE_TOKEN instead.

    \b
    Examples:
      acompose config pull --server https://config.example.com
      acompose config pull --prefer server
    """
    sync(world, push=False, **options)
