"""The root command and the one error boundary."""

import os
import sys
from importlib import import_module
from typing import NoReturn

import click

from policies.errors import Failure, UsageError, cause_of, did_you_mean
from supervisor.cli import verbs
from supervisor.handoff.terminal import say
from supervisor.storage.recorder import Recorder
from supervisor.version import VERSION


def verb_names() -> list[str]:
    files = os.listdir(verbs.__path__[0])
    return sorted(name.removesuffix(".py") for name in files if name.endswith(".py") and name[0] != "_")


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return verb_names()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in verb_names():
            if ctx.resilient_parsing:
                return None
            raise UsageError(f"unknown verb {cmd_name!r}{did_you_mean(cmd_name, verb_names())}; see --help")
        command: click.Command = import_module(f"{verbs.__name__}.{cmd_name}").command
        return command


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(VERSION, message="%(version)s")
@click.pass_context
def root(context: click.Context) -> None:
    """Start an AI coding agent in a role.

    \b
    Examples:
      acompose init
      acompose engineer claude
      acompose reviewer codex exec "review this branch"
    """
    context.obj = Recorder.of_caller()


def run(program: str, argv: list[str]) -> NoReturn:
    """Run a verb. An expected failure is one line; a traceback means a bug."""
    try:
        status = root.main(argv, program, standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        status = 0
    except click.ClickException as error:
        say(" ".join(error.format_message().split()))
        status = error.exit_code
    except click.Abort:
        say("cancelled")
        status = 1
    except (Failure, OSError) as error:
        say(cause_of(error))
        status = 2 if isinstance(error, UsageError) else 1
    sys.exit(status)
