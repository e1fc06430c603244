"""Counting records."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from supervisor.audit.reader import Entry, whole
from supervisor.audit.wording import refusal_of

# A seat chooses the names that it is denied, so they must not decide how much memory a summary takes.
_MOST_DESTINATIONS = 10_000


@dataclass(slots=True)
class Usage:
    """Of one role in one harness."""

    role: str | None
    harness: str | None
    launches: int = 0
    warm: int = 0
    degraded: int = 0
    refused: int = 0
    exits: int = 0
    failed: int = 0
    """Exits by a signal or with a status other than 0."""
    seconds: float = 0
    """Of the seats that have an exit record."""


@dataclass
class Summary:
    records: int = 0
    first: str | None = None
    last: str | None = None
    events: dict[str, int] = field(default_factory=dict)
    seats: list[Usage] = field(default_factory=list)
    degraded_steps: dict[str, int] = field(default_factory=dict)
    refusing_steps: dict[str, int] = field(default_factory=dict)
    denied_destinations: dict[str, int] = field(default_factory=dict)


def summarize(entries: Iterable[Entry]) -> Summary:
    seats: dict[tuple[str | None, str | None], Usage] = {}
    events: dict[str, int] = defaultdict(int)
    degraded, refusing, denied = Counter[str](), Counter[str](), Counter[str]()
    first, last = "~", ""
    for outline, line in entries:
        event, timestamp = outline["event"], outline["timestamp"]
        events[event] += 1
        if timestamp > last:
            last = timestamp
        if timestamp < first:
            first = timestamp
        if event == "network-denied":
            name = f"{outline.get('destination')}:{outline.get('port')}"
            denied[name if name in denied or len(denied) < _MOST_DESTINATIONS else "others"] += 1
            continue
        if event == "dispatch":
            continue
        key = outline["role"], outline.get("harness")
        usage = seats.get(key) or seats.setdefault(key, Usage(*key))
        if event == "launch":
            usage.launches += 1
            usage.warm += outline.get("warm", False)
            if steps := outline.get("degraded"):
                usage.degraded += 1
                degraded.update(steps)
        elif event == "exit":
            usage.exits += 1
            usage.seconds += outline.get("duration_ms", 0) / 1000
            if outline.get("exit_code") or outline.get("signal"):
                usage.failed += 1
        else:
            usage.refused += 1
            if step := refusal_of(whole(line)):
                refusing[step.name] += 1
    for usage in seats.values():
        usage.seconds = round(usage.seconds, 3)
    return Summary(
        records=sum(events.values()),
        first=first if events else None,
        last=last or None,
        events=dict(Counter(events).most_common()),
        seats=sorted(seats.values(), key=lambda usage: -usage.launches),
        degraded_steps=dict(degraded.most_common()),
        refusing_steps=dict(refusing.most_common()),
        denied_destinations=dict(denied.most_common()),
    )
