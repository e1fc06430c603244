"""`version`."""

import click

from supervisor.cli import instant


@click.command()
def command() -> None:
    """\b
    Example:
      acompose version
    """
    instant.version()
