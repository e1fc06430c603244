"""One line of what `doctor` says."""

from typing import Literal, NamedTuple

from policies.errors import cause_of


class Finding(NamedTuple):
    status: Literal["ok", "warn", "fail"]
    """`fail` is for what would refuse a launch, or that `--verify` disproved."""
    detail: str
    remedy: str = ""


def finding_from(status: Literal["warn", "fail"], error: Exception) -> Finding:
    cause, separator, advice = cause_of(error).rpartition("; ")
    return Finding(status, cause, advice) if separator else Finding(status, advice, "correct that file or its mode")
