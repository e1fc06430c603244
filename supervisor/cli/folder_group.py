"""A group whose commands are the modules of a package, each imported only when it runs."""

import os
import re
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import click

from policies.errors import UsageError, did_you_mean

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_DOCSTRING = r'(?ms)^def command\(.*?"""(.*?)"""'


class FolderGroup(click.Group):
    def __init__(self, *args: Any, package: ModuleType, sections: dict[str, str] | None = None, **options: Any) -> None:
        """`sections` gives the help's headings, each with the names that it lists."""
        super().__init__(*args, **options)
        self.package = package
        self.sections = {title: names.split() for title, names in (sections or {}).items()}

    def list_commands(self, ctx: click.Context) -> list[str]:
        files = os.listdir(self.package.__path__[0])
        return sorted(name.removesuffix(".py") for name in files if name.endswith(".py") and name[0] != "_")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in (names := self.list_commands(ctx)):
            if ctx.resilient_parsing:
                return None
            raise UsageError(f"unknown verb {cmd_name!r}{did_you_mean(cmd_name, names)}; see --help")
        command: click.Command = import_module(f"{self.package.__name__}.{cmd_name}").command
        return command

    def summary(self, name: str, limit: int) -> str:
        """Taken from the source, since importing every command to list them takes five times as long."""
        with open(f"{self.package.__path__[0]}/{name}.py", encoding="utf-8") as source:
            docstring = re.findall(_DOCSTRING, source.read())[0]
        return click.Command(name, help=docstring).get_short_help_str(limit)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Unlike click, wrap a summary that is too long for its line, and do not cut it."""
        placed = {name for names in self.sections.values() for name in names}
        rest = [name for name in self.list_commands(ctx) if name not in placed]
        width = max(map(len, [*placed, *rest]))
        for title, names in (self.sections | {"Other commands" if placed else "Commands": rest}).items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self.summary(name, 200)) for name in names])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        names = [name for name in self.list_commands(ctx) if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [CompletionItem(name, help=self.summary(name, 45)) for name in names] + options
