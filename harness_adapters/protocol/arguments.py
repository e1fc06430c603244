"""The caller's arguments that the planner sees."""

from collections.abc import Mapping
from typing import NamedTuple

MANY = -1


class Grammar(NamedTuple):
    """The caller's arguments that need a decision. Launches that differ only in the rest share one plan."""

    verbs: tuple[str, ...] = ()
    """Words that matter as the first argument."""
    flags: Mapping[str, int] = {}
    """Words that matter anywhere before `--`, and how many values of each to show the planner.

    0 shows only that the word is there (`--flag=x` too), and hides its values. 1 also reads `--flag=x`
    and `-fx`. `MANY` reads up to the next word that starts with a dash.
    """


class Arguments(NamedTuple):
    """What a `Grammar` found."""

    verb: str | None = None
    """Empty when the first argument is no known verb; None when a harness with verbs got no arguments."""
    flags: tuple[tuple[str, tuple[str, ...]], ...] = ()

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.flags)

    def values(self, *names: str) -> list[str]:
        return [value for name, values in self.flags if name in names for value in values]
