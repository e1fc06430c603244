"""What a step returns, and how it ended."""

from collections.abc import Mapping
from typing import Generic, NamedTuple, TypeVar

from policies.errors import Failure
from policies.steps import StepOutcome

T = TypeVar("T")


class Refusal(Failure):
    """A failure that no launch can go on from, whatever the class of the step that met it."""


class Result(NamedTuple, Generic[T]):
    value: T
    notices: tuple[str, ...] = ()
    """Lines for the user."""
    warnings: tuple[str, ...] = ()
    """Lines that only a verbose launch shows."""
    skipped: bool = False
    """The step had nothing to do."""
    failure: Exception | None = None
    """The step failed, and `value` is the part that later steps can still use."""
    classes: Mapping[str, str] = {}
    """From the `policy` step: the classes that policy gives to other steps."""

    def or_raise(self) -> T:
        """The value, for a caller that runs one step by itself."""
        if self.failure:
            raise self.failure
        return self.value


class Outcome(NamedTuple):
    status: StepOutcome
    reason: str = ""
    milliseconds: float = 0
    notices: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    repeatable: bool = True
    """It follows from recorded inputs alone, so a stored plan may repeat it."""


def degraded(outcomes: Mapping[str, Outcome]) -> dict[str, str]:
    """The steps that warned, with their reasons."""
    return {name: outcome.reason for name, outcome in outcomes.items() if outcome.status == "warned"}


def warnings_in(outcomes: Mapping[str, Outcome]) -> list[str]:
    return sorted({warning for outcome in outcomes.values() for warning in outcome.warnings})
