"""`config edit`."""

import sys

import click

from policies.config.layers import Scope
from policies.errors import Failure, UsageError
from policies.world import World
from supervisor.cli.config_verbs._scope import scope_option


@click.command()
@scope_option
@click.pass_obj
def command(world: World, scope: Scope) -> None:
    """\b
    Example:
      acompose config edit
    """
    if scope == "org":
        raise UsageError("the org scope is read-only; choose user, workspace or repo")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Failure("config edit needs a terminal; use config get and config set in scripts")
    from supervisor.config.panel import Panel

    panel = Panel(world, scope)
    panel.run()
    sys.exit(panel.return_code)
