"""The pages on this machine's seats and audit log. They are for admins only."""

from collections import Counter, defaultdict, deque
from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Request
from starlette.responses import Response

from supervisor.audit.reader import DamagedLines, Filter, full_record, launch_in, records
from supervisor.audit.seats import live_seats
from supervisor.audit.timeline import scale_of, spans_of
from supervisor.audit.wording import duration, ending_of, facts_of, refusal_in
from supervisor.webapp.dependencies import Admin, ThisSite
from supervisor.webapp.rendering import page
from supervisor.webapp.stored_configs import HttpFailure

router = APIRouter()
LAUNCHES_SHOWN = 25
EVENTS_SHOWN = 200


@router.get("/seats")
def seats(
    request: Request, site: ThisSite, _: Admin, days: Annotated[int, Query(ge=1, le=90)] = 14, problems: bool = False
) -> Response:
    first = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days - 1)
    wanted = Filter(events=("launch", "refused"), since=first, until=first + timedelta(days))
    damage = DamagedLines(lambda _: None)
    # Each is a count by day.
    outcomes: dict[str, Counter[str]] = {outcome: Counter() for outcome in ("clean", "degraded", "refused")}
    steps: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    recent: deque[bytes] = deque(maxlen=LAUNCHES_SHOWN)
    for outline, line in records(site.world, wanted, damage, skip_steps=True):
        day, degraded = outline["timestamp"][:10], outline.get("degraded", [])
        outcome = "refused" if outline["event"] == "refused" else "degraded" if degraded else "clean"
        outcomes[outcome][day] += 1
        refusal = refusal_in(line) if outcome == "refused" else None
        for name in [refusal["name"]] if refusal else degraded:
            steps[name, outcome][day] += 1
        if not problems or outcome != "clean":
            recent.appendleft(line)
    return page(
        request,
        "seats.html",
        seats=live_seats(site.world),
        days=[f"{first + timedelta(number):%Y-%m-%d}" for number in range(days)],
        outcomes=outcomes,
        steps=sorted(steps.items(), key=lambda pair: -pair[1].total()),
        launches=list(filter(None, map(full_record, recent))),
        problems=problems,
        damaged=damage.count,
    )


@router.get("/seats/{launch_id}")
def timeline(request: Request, site: ThisSite, _: Admin, launch_id: str) -> Response:
    found = records(site.world, Filter(id_prefix=launch_id), DamagedLines(lambda _: None))
    lines = (line for outline, line in found if outline["launch_id"] == launch_id)
    launch = next(filter(None, map(launch_in, lines)), None)
    if launch is None:
        raise HttpFailure(404, "this machine's audit log has no such launch")
    # The newest are kept, because the exit is among them.
    later = deque(enumerate(lines, 1), EVENTS_SHOWN)
    events = [record for _, line in later if (record := full_record(line))]
    spans = spans_of(launch)
    recorded = max((number for number, _ in later), default=0)
    return page(
        request,
        "launch.html",
        launch=launch,
        facts=facts_of(launch),
        spans=spans,
        total=scale_of(spans),
        events=events,
        left_out=recorded - len(later),
        ending_of=ending_of,
        time_of=datetime.fromisoformat,
        duration=duration,
    )
