"""`version`."""

import click

from supervisor.cli import instant


@click.command()
def command() -> None:
    """Print the version.

    \b
    Example:
      acompose version
    """
    instant.version()
