"""A group whose commands are the modules of a package, each imported only when it runs."""

import os
from importlib import import_module
from types import ModuleType
from typing import Any

import click

from policies.errors import UsageError, did_you_mean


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

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Unlike click, wrap a summary that is too long for its line, and do not cut it."""
        placed = {name for names in self.sections.values() for name in names}
        rest = [name for name in self.list_commands(ctx) if name not in placed]
        width = max(map(len, [*placed, *rest]))
        for title, names in (self.sections | {"Other commands" if placed else "Commands": rest}).items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), each.get_short_help_str(200)) for name, each in commands.items()]
                )
