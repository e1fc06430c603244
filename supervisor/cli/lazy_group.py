"""A group that imports the module of a command only when the command runs."""

import inspect
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from policies.errors import UsageError, did_you_mean

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class LazyGroup(click.Group):
    """`table` has, under the help's headings, each command's module in `package` and its first sentence."""

    def __init__(self, *args: Any, package: str, table: dict[str, dict[str, tuple[str, str]]], **options: Any) -> None:
        super().__init__(*args, **options)
        self.table = table
        rows = [row for section in table.values() for row in section.items()]
        self.modules = {name: f"{package}.{module}" for name, (module, _) in rows}
        self.summaries = {name: summary for name, (_, summary) in rows}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self.summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.summaries:
            if ctx.resilient_parsing:
                return None
            raise UsageError(f"unknown verb {cmd_name!r}{did_you_mean(cmd_name, self.summaries)}; see --help")
        command: click.Command = getattr(import_module(self.modules[cmd_name]), f"{cmd_name}_command")
        command.help = f"{self.summaries[cmd_name]}\n\n{inspect.getdoc(command.callback)}"
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Unlike click, wrap a summary that is too long for its line, and do not cut it."""
        width = max(map(len, self.summaries))
        for title, section in self.table.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self.summaries[name]) for name in section])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        names = [name for name in self.list_commands(ctx) if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [CompletionItem(name, help=self.summaries[name]) for name in names] + options
