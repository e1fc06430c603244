"""`config`. Its subcommands are the modules of `config_verbs`."""

import click

from supervisor.cli import config_verbs
from supervisor.cli.folder_group import FolderGroup


@click.group(cls=FolderGroup, package=config_verbs)
def command() -> None:
    """Read and change the governed config.

    \b
    Examples:
      acompose config init
      acompose config add python rule "Never use eval" --enforced
      acompose config explain vcs.branch.convention
    """
