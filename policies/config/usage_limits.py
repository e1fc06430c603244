"""`launch.limits`: how much time, money and machine a seat may use, and who has the last word on each."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from policies.errors import BadInput, BadValue, UsageError
from policies.formats.documents import Model, validate
from policies.formats.sizes import bytes_in, size_text

if TYPE_CHECKING:
    from policies.config.launch_policy import LaunchPolicy

Amounts = dict[str, float]
"""The limits that are set, by their keys in the config. Sizes are in bytes."""

_SIZES = ("memory", "tmp")
_MOST = 10**9


def not_yes_or_no(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _size(text: str) -> str:
    if not bytes_in(text):
        raise ValueError("should be a size with its unit, such as 500M or 4G")
    return text


Number = Annotated[
    float,
    Field(gt=0, le=_MOST, allow_inf_nan=False),
    BeforeValidator(not_yes_or_no),
    PlainSerializer(lambda number: int(number) if number == int(number) else number),
]
Count = Annotated[int, Field(gt=0, le=_MOST), BeforeValidator(not_yes_or_no)]
Size = Annotated[str, BeforeValidator(str), AfterValidator(_size)]


class UsageLimits(Model):
    """A seat that goes over one of these is stopped. Dispatches beyond `children` wait their turn."""

    minutes: Number | None = None
    idle_minutes: Number | None = Field(default=None, alias="idleMinutes")
    dollars: Number | None = None
    memory: Size | None = None
    processes: Count | None = None
    tmp: Size | None = None
    children: Count | None = None

    def amounts(self) -> Amounts:
        values = {field.alias or name: getattr(self, name) for name, field in UsageLimits.model_fields.items()}
        return {key: amount_of(value) for key, value in values.items() if value is not None}


def amount_of(value: Any) -> float:
    """A valid value as a number."""
    return bytes_in(value) or 0 if isinstance(value, str) else float(value)


def amount_text(key: str, amount: float) -> str:
    """An amount as it would be typed."""
    return size_text(amount) if key in _SIZES else f"{round(amount, 4):.10g}"


def flag_of(key: str) -> str:
    return "--" + "".join(f"-{letter.lower()}" if letter.isupper() else letter for letter in key)


def amounts_typed(typed: Mapping[str, str]) -> Amounts:
    """Read the values of flags, which are given by their keys in the config."""
    try:
        return validate(UsageLimits, typed, "the command line").amounts() if typed else {}
    except BadValue as error:
        problem = error.problem.partition(", unable")[0].replace("valid integer", "whole number").replace("valid ", "")
        raise UsageError(f"{flag_of(error.key)} {problem}, not {typed[error.key]!r}; see --help") from None


def limits_in_force(policy: "LaunchPolicy", asked: Amounts, parents: Amounts) -> Amounts:
    """A flag takes the place of the config's value. It cannot exceed a locked one, and nothing exceeds the parent's."""
    configured = policy.rules.limits.amounts()
    for key, amount in asked.items():
        given = f"{flag_of(key)} {amount_text(key, amount)}"
        if (locker := policy.locks.get(f"limits.{key}")) and amount > configured[key]:
            most = amount_text(key, configured[key])
            raise BadInput(f"{given} is over launch.limits.{key} (locked by {locker}); give at most {most}")
        if amount > parents.get(key, amount):
            most = amount_text(key, parents[key])
            raise BadInput(f"{given} is over the limit of the seat that starts this one; give at most {most}")
    own = configured | asked
    return own | {key: min(amount, own.get(key, amount)) for key, amount in parents.items()}
