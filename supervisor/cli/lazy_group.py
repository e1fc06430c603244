"""A group whose commands are the modules of a package, each imported only when it runs."""

import inspect
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import click

from policies.errors import UsageError, did_you_mean

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class LazyGroup(click.Group):
    """`package.SUMMARIES` has each command's first sentence, under the help's headings, so a listing imports none."""

    def __init__(self, *args: Any, package: ModuleType, **options: Any) -> None:
        super().__init__(*args, **options)
        self.package = package
        self.summaries = {name: text for section in package.SUMMARIES.values() for name, text in section.items()}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self.summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.summaries:
            if ctx.resilient_parsing:
                return None
            raise UsageError(f"unknown verb {cmd_name!r}{did_you_mean(cmd_name, self.summaries)}; see --help")
        command: click.Command = import_module(f"{self.package.__name__}.{cmd_name}").command
        command.help = f"{self.summaries[cmd_name]}\n\n{inspect.getdoc(command.callback)}"
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Unlike click, wrap a summary that is too long for its line, and do not cut it."""
        width = max(map(len, self.summaries))
        for title, section in self.package.SUMMARIES.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in section.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        names = [name for name in self.list_commands(ctx) if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [CompletionItem(name, help=self.summaries[name]) for name in names] + options
