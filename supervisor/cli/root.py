"""The root command and the one error boundary."""

import contextlib
import errno
import gc
import io
import os
import sys
from typing import TYPE_CHECKING, NoReturn

import click

from harness_adapters import HARNESSES
from policies.errors import Failure, UsageError, cause_of
from supervisor.base.environment import KEEPER
from supervisor.base.invocation import with_verb
from supervisor.base.plans import is_remembered
from supervisor.base.terminal import say
from supervisor.base.verbs import VERB_NAMES, VERBS
from supervisor.base.version import VERSION
from supervisor.cli.lazy_group import LazyGroup
from supervisor.cli.role_names import role_purposes, roles_starting
from supervisor.storage.recorder import Recorder
from supervisor.storage.state import adopt_former_state

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class _Verbs(LazyGroup):
    """`acompose` also takes a role where a verb would be."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        try:
            return super().get_command(ctx, cmd_name)
        except UsageError as error:
            raise UsageError(_half_a_launch(cmd_name) or f"{error}, or launch with: acompose ROLE HARNESS") from None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        completing_after_flag = ctx.resilient_parsing and ctx.info_name == "acompose" and args and args[0][:1] == "-"
        return super().parse_args(ctx, with_verb(args) if completing_after_flag else args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        completing_launch = ctx.resilient_parsing and args[0] not in VERB_NAMES
        return super().resolve_command(ctx, ["launch", *args] if completing_launch else args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        own = super().shell_complete(ctx, incomplete)
        if ctx.info_name != "acompose":
            return own
        from supervisor.cli.verbs.launch import launch_command as launch

        flags = launch.shell_complete(click.Context(launch, help_option_names=[]), incomplete)
        return roles_starting(incomplete) + flags + own


def _half_a_launch(word: str) -> str | None:
    if word in HARNESSES:
        roles = ", ".join(role_purposes())
        return f"a role comes first: acompose ROLE {word}" + (f", where ROLE is one of {roles}" if roles else "")
    if word.lower() in role_purposes():
        harnesses = ", ".join(HARNESSES)
        return f"a launch is acompose ROLE HARNESS, so follow {word} with one of {harnesses}; our flags come first"
    return None


@click.group(
    cls=_Verbs,
    package="supervisor.cli",
    table=VERBS,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, message="%(version)s")
@click.pass_context
def root(context: click.Context) -> None:
    """Start an AI coding agent in a role: acompose [FLAGS] ROLE HARNESS [ARG...]

    `acompose launch --help` lists the flags, and `acompose role list` the roles.

    \b
    Examples:
      acompose init
      acompose engineer claude
      acompose reviewer codex exec "review this branch"
    """
    context.obj = context.obj or Recorder.of_caller(may_be_deleted=context.invoked_subcommand in ("changes", "undo"))
    adopt_former_state(context.obj)
    if context.invoked_subcommand is None:
        if context.info_name == "acompose" and context.obj.kind(context.obj.state / "agent-compose.yaml") == "file":
            root.main(["compose"], "acompose", standalone_mode=False)
        else:
            click.echo(context.get_help())


def _answer_and_remember(program: str, argv: list[str]) -> None:
    from supervisor.planner.plan_cache import store_answer

    world = Recorder.of_caller()
    with contextlib.redirect_stdout(io.StringIO()) as answer:
        root.main(argv, program, standalone_mode=False, obj=world)
    click.echo(answer.getvalue(), nl=False)
    store_answer(world, argv, answer.getvalue())


def run_verb(program: str, argv: list[str]) -> NoReturn:
    """Run a verb. An expected failure is one line; a traceback means a bug."""
    # The hand-off turned collecting off, and some verbs run for days. Most end before they reach this threshold.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()
    try:
        status = None
        if is_remembered(argv):
            _answer_and_remember(program, argv)
        else:
            status = root.main(argv, program, standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        status = 0
    except click.MissingParameter as error:
        hint = f" {error.ctx.command_path} --help has an example." if error.ctx else ""
        say(" ".join(error.format_message().split()) + hint)
        status = error.exit_code
    except click.ClickException as error:
        say(" ".join(error.format_message().split()))
        status = error.exit_code
    except click.Abort:
        say("cancelled")
        status = 1
    except Failure as error:
        say(cause_of(error))
        status = error.exit_status
    except OSError as error:
        confined = error.errno in (errno.EROFS, errno.EACCES, errno.EPERM) and os.environ.get(KEEPER)
        say(cause_of(error) + ("; this seat is sandboxed, so run this outside it" if confined else ""))
        status = 1
        # If stdout is what failed, Python would try it again on the way out, complain and exit 120.
        with contextlib.suppress(OSError):
            if sys.stdout:
                sys.stdout.close()
    gc.freeze()  # or Python would search all that was imported for garbage on its way out
    sys.exit(status)
