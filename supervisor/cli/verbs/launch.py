"""The help of `launch`, and tab completion. The hand-off runs every launch before click is loaded."""

import glob
import os

import click
from click.shell_completion import BashComplete, CompletionItem, FishComplete, ZshComplete

from harness_adapters import HARNESSES
from policies.sandbox.grants import GRANTS, PREFIXES, READ_PREFIX, VARIABLE_PREFIX
from policies.sandbox.modes import MODES
from supervisor.cli.limit_options import limit_options
from supervisor.cli.role_names import roles_starting


def _harnesses(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return [name for name in HARNESSES if name.startswith(typed)]


def _grants(context: click.Context, parameter: click.Parameter, typed: str) -> list[str] | list[CompletionItem]:
    if typed.startswith(("/", "~", ".")):
        return [CompletionItem(typed, type="file")]
    if typed.startswith(READ_PREFIX):
        start = typed.removeprefix(READ_PREFIX)
        whole = os.path.expanduser(start)
        return sorted(typed + path.removeprefix(whole) for path in glob.glob(f"{glob.escape(whole)}*"))
    variables = [VARIABLE_PREFIX + name for name in sorted(os.environ)] if typed.startswith(VARIABLE_PREFIX) else []
    return [word for word in variables or (*GRANTS, *HARNESSES, *PREFIXES) if word.startswith(typed)]


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--no-pause", is_flag=True, help="Do not wait for Enter after the card.")
@click.option("--repo-scope", is_flag=True, help="Project into the working directory; use no session home.")
@click.option("--sandbox", type=click.Choice(MODES), help="How to confine the seat.")
@click.option(
    "--allow",
    multiple=True,
    metavar="WHAT",
    help="Open a grant (ssh, gh, aws, ...), a path, read:PATH, env:NAME or net:HOST. May be repeated.",
    shell_complete=_grants,
)
@limit_options
@click.option("--dry-run", is_flag=True, help="Show the plan and start nothing.")
@click.option("--json", is_flag=True, help="With --dry-run, print JSON.")
@click.option("--spec-out", type=click.Path(dir_okay=False), help="Compose, write a launch spec and start nothing.")
@click.option("--nested", is_flag=True, help="Accepted; nesting is detected without it.")
@click.argument("role", shell_complete=lambda _context, _parameter, typed: roles_starting(typed))
@click.argument("harness", shell_complete=_harnesses)
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def launch_command(**_: object) -> None:
    """Our flags come before ROLE: everything after HARNESS is the harness's. With acompose, the word
    `launch` may be left out.

    \b
    Examples:
      acompose engineer claude
      acompose --no-pause reviewer codex exec "review this branch"
      acompose --allow ssh engineer claude --resume
      acompose --dry-run engineer opencode
    """
    raise click.UsageError("`launch` must be the first word")


_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion_command(context: click.Context, shell: str) -> None:
    """\b
    Example:
      eval "$(acompose completion bash)"
    """
    for program in ("acompose", "agent-compose"):
        variable = f"_{program.replace('-', '_').upper()}_COMPLETE"
        click.echo(_SHELLS[shell](context.find_root().command, {}, program, variable).source())
