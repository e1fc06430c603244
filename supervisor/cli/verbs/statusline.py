"""`statusline`."""

import click

from supervisor.cli import instant


@click.command()
@click.option("--subagent", is_flag=True, help="Read Claude Code's subagent rows on stdin and label each one.")
@click.option("--color", is_flag=True, help="Use the role's colour, also when piped.")
def command(subagent: bool, color: bool) -> None:
    """Outside a seat, print nothing.

    \b
    Example:
      acompose statusline --color
    """
    instant.statusline(subagent, color)
