"""The options that `worktree create` and `dispatch` share. Each is a field of `plan.Naming`."""

from collections.abc import Callable
from typing import TypeVar

import click

F = TypeVar("F", bound=Callable[..., object])


def naming_options(function: F) -> F:
    for option in (
        click.option("--no-setup", is_flag=True, help="Do not run worktrees.setup."),
        click.option("--base", metavar="REF", help="Where the branch starts. The default is HEAD."),
        click.option("--branch", metavar="BRANCH", help="The branch, instead of the one from vcs.branch.convention."),
        click.option("--type", "kind", default="feature", metavar="TYPE", help="The convention's {type}, such as fix."),
    ):
        function = option(function)
    return function
