"""How the steps of `init` ask."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import click

from policies.errors import Failure
from supervisor.base.terminal import printable
from supervisor.output import print_lines

T = TypeVar("T")


@dataclass(frozen=True)
class Dialogue:
    yes: bool
    """Take every default without asking."""

    @property
    def asks(self) -> bool:
        return not self.yes and os.isatty(0) and os.isatty(1)

    def ask(self, question: str, default: str, parse: Callable[[str], T]) -> T:
        """Ask until `parse` accepts the answer. Without a terminal the default stands, for `confirm` to show."""
        while self.asks:
            try:
                return parse(click.prompt(printable(question), default=default))
            except Failure as error:
                print_lines(f"  {error}")
        return parse(default)

    def confirm(self, question: str) -> bool:
        if self.yes:
            return True
        if not self.asks:
            raise Failure("there is no terminal to ask on; run `agent-compose init --yes` to write what is shown")
        return click.confirm(printable(question), default=True)

    def offer(self, question: str) -> bool:
        """Ask something that only the user may agree to. `--yes` counts as no."""
        return self.asks and click.confirm(printable(question), default=False)
