"""One launch from its first step to its exit."""

from dataclasses import dataclass
from itertools import takewhile

from policies.audit import LaunchRecord, StepRecord
from policies.errors import Failure
from policies.steps import PAUSE, before_exec, in_phase
from policies.world import World
from supervisor.audit.reader import DamagedLines, Filter, RecordLine, records

_BAR_WIDTH = 30


@dataclass(frozen=True)
class Span:
    step: StepRecord
    start_ms: float | None
    """None for a step that did not run in this launch, because the stored plan held its result."""

    @property
    def end_ms(self) -> float:
        return 0 if self.start_ms is None else self.start_ms + self.step["duration_ms"]


def records_of(world: World, prefix: str, damage: DamagedLines) -> list[RecordLine]:
    """Every record of the one launch whose id starts with `prefix`."""
    found: dict[str, list[RecordLine]] = {}
    for outline, line in records(world, Filter(id_prefix=prefix), damage):
        found.setdefault(outline["launch_id"], []).append((outline, line))
        if len(found) > 1:
            raise Failure(f"{prefix!r} starts more than one id ({', '.join(found)}); give more of it")
    if not found:
        raise Failure(f"no launch has an id that starts with {prefix!r}; `acompose audit` lists them")
    return found.popitem()[1]


def spans_of(launch: LaunchRecord) -> list[Span]:
    """Place the steps in time. A planner's step starts when those that it waits for end; the others run in turn."""
    waits_for = {step.name: step.after for step in in_phase("planner")}
    planned = {step["name"]: step for step in launch["steps"] if step["name"] in waits_for}

    def start(name: str) -> float:
        return max(
            (start(other) + planned[other]["duration_ms"] for other in waits_for[name] if other in planned), default=0
        )

    # The sandbox is planned once but entered by every launch, so it takes time in a warm one too.
    spans = [
        Span(step, None if launch["warm"] and not step["duration_ms"] else round(start(name), 2))
        for name, step in planned.items()
    ]
    spans.sort(key=lambda span: span.start_ms or 0)
    clock = max((span.end_ms for span in spans), default=0)
    # A step that the table no longer has goes first.
    place = {name: at for at, name in enumerate(before_exec({step["name"]: step["class"] for step in launch["steps"]}))}
    in_turn = [step for step in launch["steps"] if step["name"] not in planned]
    for step in sorted(in_turn, key=lambda step: place.get(step["name"], -1)):
        spans.append(Span(step, round(clock, 2)))
        clock += step["duration_ms"]
    return spans


def scale_of(spans: list[Span]) -> float:
    """The milliseconds that a drawing spans. It stops at the pause, whose wait would flatten every other bar."""
    before_pause = takewhile(lambda span: span.step["name"] != PAUSE, spans)
    return max((span.end_ms for span in before_pause), default=0)


def bars_of(spans: list[Span]) -> list[str]:
    """Each span drawn to one scale."""
    total = scale_of(spans)

    def bar(span: Span) -> str:
        if span.start_ms is None or not total > 0 or span.step["outcome"] in ("skipped", "cancelled", "pending"):
            return ""
        left = int(min(span.start_ms / total * _BAR_WIDTH, _BAR_WIDTH - 1))
        return " " * left + "#" * max(1, round(min(span.end_ms / total, 1) * _BAR_WIDTH) - left)

    return [bar(span) for span in spans]
