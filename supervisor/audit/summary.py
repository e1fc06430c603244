"""Counting records."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from supervisor.audit.reader import RecordLine
from supervisor.audit.wording import refusal_in

# A seat chooses the names that it calls and is denied, so they must not decide how much memory a summary takes.
_MOST_NAMES = 10_000


@dataclass(slots=True)
class Usage:
    """Of one role in one harness."""

    launches: int = 0
    warm: int = 0
    degraded: int = 0
    refused: int = 0
    exits: int = 0
    failed: int = 0
    """Exits by a signal or with a status other than 0."""
    duration_ms: float = 0
    """Of the seats that have an exit record."""

    def add(self, other: "Usage") -> None:
        for name in Usage.__slots__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


@dataclass
class Summary:
    period: tuple[str, str] | None = None
    """The first and the last timestamp."""
    events: Counter[str] = field(default_factory=Counter)
    seats: dict[tuple[str | None, str | None], Usage] = field(default_factory=lambda: defaultdict(Usage))
    """By role and harness."""
    degraded_steps: Counter[str] = field(default_factory=Counter)
    refusing_steps: Counter[str] = field(default_factory=Counter)
    denied_destinations: Counter[str] = field(default_factory=Counter)
    tool_calls: Counter[str] = field(default_factory=Counter)
    """By server/tool."""
    call_outcomes: Counter[str] = field(default_factory=Counter)
    server_failures: Counter[str] = field(default_factory=Counter)


def summarize(entries: Iterable[RecordLine]) -> Summary:
    """Count one piece of the log."""
    summary = Summary()
    seats, events, timestamps = summary.seats, [], []
    for outline, line in entries:
        events.append(event := outline["event"])
        timestamps.append(outline["timestamp"])
        if event == "launch":
            usage = seats[outline["role"], outline.get("harness")]
            usage.launches += 1
            usage.warm += outline.get("warm", False)
            if steps := outline.get("degraded"):
                usage.degraded += 1
                summary.degraded_steps.update(steps)
        elif event == "exit":
            usage = seats[outline["role"], outline.get("harness")]
            usage.exits += 1
            usage.duration_ms += outline.get("duration_ms", 0)
            if outline.get("exit_code") or outline.get("signal"):
                usage.failed += 1
        elif event == "refused":
            seats[outline["role"], outline.get("harness")].refused += 1
            if step := refusal_in(line):
                summary.refusing_steps[step["name"]] += 1
        elif event == "network-denied":
            summary.denied_destinations[f"{outline.get('destination')}:{outline.get('port')}"] += 1
        elif event == "mcp-call":
            summary.tool_calls[f"{outline.get('server')}/{outline.get('tool')}"] += 1
            summary.call_outcomes[outline.get("outcome", "")] += 1
        elif event == "mcp-failure":
            summary.server_failures[outline.get("server", "")] += 1
    summary.events.update(events)
    summary.period = (min(timestamps), max(timestamps)) if timestamps else None
    return summary


def total(parts: Iterable[Summary]) -> Summary:
    summary = Summary()
    for part in parts:
        if ends := [*(summary.period or ()), *(part.period or ())]:
            summary.period = min(ends), max(ends)
        summary.events += part.events
        summary.degraded_steps += part.degraded_steps
        summary.refusing_steps += part.refusing_steps
        for key, usage in part.seats.items():
            summary.seats[key].add(usage)
        summary.call_outcomes += part.call_outcomes
        summary.server_failures += part.server_failures
        _add_names(summary.denied_destinations, part.denied_destinations)
        _add_names(summary.tool_calls, part.tool_calls)
    return summary


def _add_names(counts: Counter[str], more: Counter[str]) -> None:
    for name, count in more.items():
        counts[name if name in counts or len(counts) < _MOST_NAMES else "others"] += count
