"""The routes under `/api` by which machines join and report, and by which people read what was reported."""

import json
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from policies.config.layers import Document
from policies.errors import BadInput
from policies.formats.documents import validate
from supervisor.sync.protocol import Issued, Receipt, Report
from supervisor.sync.reportable import bounded
from supervisor.webapp.accounts import User
from supervisor.webapp.dependencies import Body, Caller, Site, ThisSite
from supervisor.webapp.guard import JOIN
from supervisor.webapp.housekeeping import read_own_log
from supervisor.webapp.intake import take_report
from supervisor.webapp.machines import TeamMachine, current_policy, machines_of
from supervisor.webapp.reported_seats import CURSOR, ReportedSeat, ReportedSeats, SeatFilter, SeatPage, Wanted
from supervisor.webapp.stored_configs import MAX_REVISION, HttpFailure, org_revision

router = APIRouter(tags=["team"])
RECORDS_SHOWN = 200
MachineNumber = Annotated[int | None, Query(ge=1, le=MAX_REVISION, description="A machine's `id`.")]
_REPORT = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Report"}}}}


@dataclass
class SeatWithRecords:
    seat: ReportedSeat
    records: list[Document]
    left_out: int


def _seats(site: ThisSite, user: Caller) -> ReportedSeats:
    if user.admin:
        read_own_log(site)
    return ReportedSeats(site.database, user)


def _filter(
    site: ThisSite,
    user: Caller,
    owner: Annotated[str, Query(description="A user's name.")] = "",
    machine: MachineNumber = None,
    role: str = "",
    harness: str = "",
    outcome: Wanted = "",
    prefix: Annotated[str, Query(alias="id", description="The start of a launch id.")] = "",
    before: Annotated[str, Query(pattern=CURSOR, description="The `next` of the last page.")] = "",
) -> SeatFilter:
    role, harness, prefix = (each.strip().lower() for each in (role, harness, prefix))
    return SeatFilter(_owner(site, user, owner.strip()), machine, role, harness, outcome, prefix, before=before)


def _owner(site: Site, user: User, name: str) -> User | None:
    if name and not user.admin and name.casefold() != user.name.casefold():
        raise HttpFailure(403, "only admins can see other people's seats")
    return site.accounts.user(name) if name else None


Seats = Annotated[ReportedSeats, Depends(_seats)]
Filtered = Annotated[SeatFilter, Depends(_filter)]


def reports_are_on(site: Site) -> bool:
    team = org_revision(site.database).document.get("team")
    return isinstance(team, dict) and team.get("report") is True


def seats_named(seats: ReportedSeats, prefix: str, machine: int | None) -> list[ReportedSeat]:
    """The seat that has this id, or else two at most of those whose ids start with it."""
    found = seats.page(SeatFilter(machine=machine, id_prefix=prefix.lower()), 2).seats
    if not found:
        raise HttpFailure(404, "no seat that you can see has that id")
    return [seat for seat in found if seat.launch_id == prefix] or found


@router.post(JOIN)
def join(request: Request, site: ThisSite, label: str = "") -> Issued:
    """Spend a sign-in link, whose secret is sent as the bearer token, for a token."""
    if not (secret := site.accounts.token_for_link(request.state.secret, label)):
        raise HttpFailure(401, "that link is used")
    return Issued(secret=secret)


@router.post("/api/links")
def make_link(request: Request, site: ThisSite, user: Caller) -> Issued:
    """The secret of a sign-in link for the caller, which works once, within five minutes."""
    return Issued(secret=site.accounts.own_link(user, request.state.secret))


@router.post("/api/reports", openapi_extra={"requestBody": {"required": True, **_REPORT}})
def report(site: ThisSite, user: Caller, body: Body) -> Receipt:
    """Describe one of the caller's machines, and add its audit records. Without `team.report` those are dropped."""
    try:
        sent = json.loads(body)  # our own parser would refuse all records for one odd value
    except (ValueError, RecursionError):
        raise BadInput("the body is not JSON; see /api/openapi.json") from None
    if isinstance(sent, dict):
        sent["machine"] = bounded(sent.get("machine"))
    checked = validate(Report, sent, "the body")
    records = checked.records if checked.records and reports_are_on(site) else []
    stored = take_report(site.database, user, checked.machine, records, site.oldest_kept)
    return Receipt(policy=current_policy(site.database), stored=stored)


@router.get("/api/machines")
def list_machines(site: ThisSite, user: Caller) -> list[TeamMachine]:
    """The caller's machines, or for an admin everybody's."""
    return machines_of(site.database, user)


@router.get("/api/seats")
def list_seats(
    seats: Seats,
    wanted: Filtered,
    since: Annotated[datetime | None, Query(description="UTC, unless it has a zone.")] = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> SeatPage:
    """The caller's seats, or for an admin everybody's: the newest first, and children beneath their parents."""
    start = (since.replace(tzinfo=since.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)).total_seconds() if since else 0
    return seats.page(replace(wanted, since=start), limit)


@router.get("/api/seats/{launch_id}")
def read_seat(seats: Seats, launch_id: str, machine: MachineNumber = None) -> SeatWithRecords:
    """One seat, by the start of its id, with its last 200 records."""
    seat, *others = seats_named(seats, launch_id, machine)
    if others:
        raise HttpFailure(409, "more than one seat has that id; give more of it, or add ?machine=ID")
    records, count = seats.records_of(seat, RECORDS_SHOWN)
    return SeatWithRecords(seat, [dict(record) for record in records], count - len(records))
