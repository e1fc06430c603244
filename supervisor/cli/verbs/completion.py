"""`completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """\b
    Example:
      eval "$(acompose completion bash)"
    """
    for program in ("acompose", "agent-compose"):
        variable = f"_{program.replace('-', '_').upper()}_COMPLETE"
        click.echo(_SHELLS[shell](context.find_root().command, {}, program, variable).source())
