"""`whoami`."""

import click

from supervisor.cli import instant
from supervisor.output import json_option


@click.command()
@json_option
def command(as_json: bool) -> None:
    """\b
    Example:
      acompose engineer shell -c 'agent-compose whoami'
    """
    instant.whoami(as_json)
