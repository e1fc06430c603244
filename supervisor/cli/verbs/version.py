"""`version`."""

import click

from supervisor.version import VERSION


@click.command()
def command() -> None:
    """Print the version.

    \b
    Example:
      acompose version
    """
    click.echo(VERSION)
