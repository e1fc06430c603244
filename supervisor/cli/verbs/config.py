"""`config`. Its subcommands are in `config_verbs`."""

import click

from supervisor.cli import config_verbs
from supervisor.cli.lazy_group import LazyGroup


@click.group(cls=LazyGroup, package=config_verbs.__name__, table=config_verbs.VERBS)
def config_command() -> None:
    """\b
    Examples:
      acompose config init
      acompose config add python rule "Never use eval" --enforced
      acompose config explain vcs.branch.convention
    """
