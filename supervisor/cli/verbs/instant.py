"""`version`, `whoami` and `statusline`: their help and usage errors. `cli.instant` does the work."""

import click

from supervisor.cli import instant
from supervisor.output import json_option


@click.command()
def version_command() -> None:
    """\b
    Example:
      acompose version
    """
    instant.version()


@click.command()
@json_option
def whoami_command(as_json: bool) -> None:
    """\b
    Example:
      acompose engineer shell -c 'agent-compose whoami'
    """
    instant.whoami(as_json)


@click.command()
@click.option("--subagent", is_flag=True, help="Read Claude Code's subagent rows on stdin and label each one.")
@click.option("--color", is_flag=True, help="Use the role's colour, also when piped.")
def statusline_command(subagent: bool, color: bool) -> None:
    """Outside a seat, print nothing.

    \b
    Example:
      acompose statusline --color
    """
    instant.statusline(subagent, color)
