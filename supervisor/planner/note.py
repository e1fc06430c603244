"""What the model is told about how its launch went."""

from collections.abc import Mapping

from policies.imports import without_imports
from supervisor.handoff.terminal import printable

_MAX_REASON = 500


def degraded_note(degraded: Mapping[str, str]) -> str:
    lines = [f"- {step}: {printable(reason[:_MAX_REASON])}" for step, reason in degraded.items()]
    return "\n".join(
        [
            "This session's start was degraded. These startup steps did not load:",
            *lines,
            "Do not assume that you have what those steps supply, and tell the user if it matters to the task.",
        ]
    )


def status_section(degraded: Mapping[str, str]) -> str:
    """Says "healthy" outright, because a resumed conversation still holds any earlier note."""
    status = without_imports(degraded_note(degraded)) if degraded else "This session's start was healthy."
    return f"## Startup status\n\n{status}\nThis replaces any earlier startup status in the conversation."
