"""The pages on machines and their seats. A member sees their own, and an admin everybody's."""

import contextlib
import copy
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Annotated, Literal
from urllib.parse import unquote, urlencode
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Path, Query, Request
from starlette.responses import RedirectResponse, Response

from harness_adapters import HARNESSES
from harness_adapters.shared.loose_tables import table_at
from policies.config.edits import set_value
from policies.config.layers import Document
from policies.errors import BadInput
from policies.sandbox import domains
from supervisor.audit.seats import live_seats
from supervisor.audit.timeline import scale_of, spans_of
from supervisor.audit.wording import duration, ending_of, facts_of
from supervisor.webapp import tallies
from supervisor.webapp.dependencies import Admin, Caller, Fields, Site, ThisSite
from supervisor.webapp.machines import machines_of, retire
from supervisor.webapp.rendering import page
from supervisor.webapp.seat_problems import Counted
from supervisor.webapp.stored_configs import MAX_REVISION, StoredConfig, org_revision
from supervisor.webapp.team_api import RECORDS_SHOWN, Filtered, MachineNumber, Seats, reports_are_on, seats_named

router = APIRouter()
SEATS_SHOWN, MACHINES_SHOWN, NAMES_SHOWN = 50, 100, 6
_PERIODS, _MOST_DAYS = (1, 7, 14, 30, 90), 366
_NETWORK = ("launch", "sandbox", "network")
# A seat chooses what it is denied, so it could ask for a wildcard or a service's name.
_ONE_HOST = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?", re.ASCII)
_CHARTS: dict[Counted, Counted] = {"refused": "refused", "denied": "denied", "cost": "cost", "launched": "degraded"}
"""What each chart draws by day, and what it lists by name."""


@dataclass(frozen=True)
class Chart:
    bars: list[tuple[datetime, float]]
    """Each with its start."""
    names: list[tuple[str, float]]


@router.get("/machines")
def machines(
    request: Request,
    site: ThisSite,
    user: Caller,
    show: Literal["all", "behind"] = "all",
    start: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    every = machines_of(site.database, user)
    behind = [machine for machine in every if not machine.current or machine.trouble]
    listed = behind if show == "behind" else every
    return page(
        request,
        "machines.html",
        machines=listed[start : start + MACHINES_SHOWN],
        counts={"all": len(every), "behind": len(behind)},
        show=show,
        next_start=start + MACHINES_SHOWN if len(listed) > start + MACHINES_SHOWN else None,
        revision=org_revision(site.database).number,
        origin=site.origin,
    )


@router.post("/machines/{machine}/retire")
def retire_machine(site: ThisSite, _: Admin, machine: Annotated[int, Path(ge=1, le=MAX_REVISION)]) -> Document:
    retire(site.database, machine)
    return {"message": "Retired. Its seats stay, and it is listed again if it makes contact."}


@router.get("/seats")
def seat_list(
    request: Request,
    site: ThisSite,
    user: Caller,
    seats: Seats,
    wanted: Filtered,
    days: Annotated[int, Query(ge=1, le=_MOST_DAYS)] = 14,
) -> Response:
    zone = _zone_of(request)
    edges = _edges_of_bars(days, zone)
    starts, since = [datetime.fromtimestamp(edge, zone) for edge in edges[:-1]], edges[0]
    # Whoever has an id wants that seat, however old it is.
    found = seats.page(replace(wanted, since=0 if wanted.id_prefix else since), SEATS_SHOWN)
    owner = (wanted.owner.id if wanted.owner else tallies.EVERYBODY) if user.admin else user.id
    charts = {
        drawn: Chart(
            list(zip(starts, tallies.between(site.database, owner, drawn, edges), strict=True)),
            tallies.by_name(site.database, owner, listed, since, NAMES_SHOWN),
        )
        for drawn, listed in (() if wanted.before else _CHARTS.items())
    }
    query = {name: value for name, value in request.query_params.items() if value and name != "before"}
    return page(
        request,
        "seats.html",
        seats=seats.with_ancestors(found.seats),
        matches={seat.number for seat in found.seats},
        older=found.next,
        wanted=wanted,
        query=query,
        link=lambda **changes: f"/seats?{urlencode({k: v for k, v in (query | changes).items() if v})}",
        days=days,
        periods=sorted({*_PERIODS, min(site.keep_days, _MOST_DAYS)}),
        zone=str(zone),
        charts=charts,
        standing_of=_host_standings(site),
        people=[each.name for each in site.accounts.users()] if user.admin else [],
        roles=[name for name, _ in tallies.by_name(site.database, owner, "launched", since, 100)],
        harnesses=HARNESSES,
        running=live_seats(site.world) if user.admin and not wanted.before else [],
        reports_are_on=reports_are_on(site),
        keep_days=site.keep_days,
    )


@router.post("/seats/allow")
def allow_host(site: ThisSite, admin: Admin, fields: Fields) -> Document:
    host, org = fields.get("host", "").lower(), StoredConfig(site.database, admin, "org")
    current = org.current()
    allowed = table_at(current.document, *_NETWORK).get("allow")
    if not _ONE_HOST.fullmatch(host):
        raise BadInput("only one host can be allowed here; put anything wider in the launch policy")
    if allowed is None:
        raise BadInput("the org does not limit the network, so a role's or a member's own list denied it")
    document = copy.deepcopy(current.document)
    set_value(document, ".".join((*_NETWORK, "allow")), list(dict.fromkeys([*allowed, host])))
    saved = org.save(document, current.number, f"Allowed {host}")
    return {"message": f"Allowed {host} in revision {saved.number}. Each machine gets it at its next pull."}


@router.get("/seats/{launch_id}")
def timeline(request: Request, site: ThisSite, seats: Seats, launch_id: str, machine: MachineNumber = None) -> Response:
    seat, *others = seats_named(seats, launch_id, machine)
    if others:
        return RedirectResponse(f"/seats?{urlencode({'id': launch_id})}", 303)
    launch, (records, count) = seats.launch_of(seat), seats.records_of(seat, RECORDS_SHOWN)
    spans = spans_of(launch) if launch else []
    return page(
        request,
        "launch.html",
        seat=seat,
        facts=facts_of(launch) if launch else {},
        spans=spans,
        total=scale_of(spans),
        events=records,
        left_out=count - len(records),
        children=seats.children_of(seat, SEATS_SHOWN),
        standing_of=_host_standings(site),
        ending_of=ending_of,
        since_start=lambda stamp: duration(max(0, (datetime.fromisoformat(stamp) - seat.started).total_seconds())),
    )


def _edges_of_bars(days: int, zone: tzinfo) -> list[int]:
    """The midnights up to tonight's. Today alone is drawn by the hour."""
    today = datetime.now(zone).date()
    midnights = [int(datetime.combine(today + timedelta(n), time(), zone).timestamp()) for n in range(1 - days, 2)]
    return midnights if days > 1 else [*range(midnights[0], midnights[1], 3600), midnights[1]]


def _zone_of(request: Request) -> tzinfo:
    """The browser's, which the pages' script leaves in a cookie, so that a chart's days are those of the rows."""
    try:
        return ZoneInfo(unquote(request.cookies.get("acompose-zone", "")))
    except (ValueError, LookupError, OSError):
        return UTC


def _host_standings(site: Site) -> Callable[[str], Literal["allowed", "closed", None]]:
    """How the org's list stands to a denied host. None if adding the host to it would not help."""
    entries = table_at(org_revision(site.database).document, *_NETWORK).get("allow")

    def standing_of(entry: str) -> Literal["allowed", "closed", None]:
        with contextlib.suppress(BadInput):
            if entries is not None and _ONE_HOST.fullmatch(entry):
                host, port = domains.split(entry)
                return "allowed" if domains.allowed(entries, host, port or domains.HTTPS_PORT) else "closed"
        return None

    return standing_of
