"""A group whose commands are the modules of a package, each imported only when it runs."""

import os
from importlib import import_module
from types import ModuleType
from typing import Any

import click

from policies.errors import UsageError, did_you_mean


class FolderGroup(click.Group):
    def __init__(self, *args: Any, package: ModuleType, **options: Any) -> None:
        super().__init__(*args, **options)
        self.package = package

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
