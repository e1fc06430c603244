"""What plain `ps` prints: the running seats with their processes, grants and records."""

import time
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from policies.audit import timestamp_of
from policies.world import World, abbreviate
from supervisor.audit.seats import RunningSeat, live_seats
from supervisor.audit.wording import SHORT_ID, cost, duration, size
from supervisor.base.keeper_client import service_status
from supervisor.base.live_record import read_summary
from supervisor.base.messages import SeatLabel, ServerHealth
from supervisor.base.record_lookup import read_record, unsettled_records
from supervisor.base.running_seats import sandboxed_seats
from supervisor.cli.seat_listing import news_of, record_data
from supervisor.output import print_json, print_lines, print_table

if TYPE_CHECKING:
    from supervisor.base.seat_record import SeatRecord

_HEADER = (
    *("ID", "PID", "ROLE", "HARNESS", "STATE", "AGE"),
    *("CPU", "MEMORY", "TMP", "COST", "SANDBOX", "DEGRADED", "WORKSPACE"),
)


def print_running(world: World, as_json: bool) -> None:
    state, seats = str(world.state), live_seats(world)
    # Asking would start a service that is not running.
    services = {seat.launch_id: service_status(state, seat.launch_id) if seat.service_pid else None for seat in seats}
    grants = {each["launch_id"]: _grants(world, each) for each in sandboxed_seats(state)}
    records = {seat.launch_id: read_record(state, seat.launch_id) for seat in seats}
    # A child that is queued or bare has no launch.
    others = [each for each in unsettled_records(state) if each["launch_id"] not in records and not each["ended"]]
    if as_json:
        listed = [_seat_data(seat, records[seat.launch_id]) for seat in seats]
        listed += [dict.fromkeys(each.name for each in fields(RunningSeat)) | record_data(each) for each in others]
        ids = [each["launch_id"] for each in listed]
        print_json(
            [
                each | {"service": services.get(key), "grants": grants.get(key)}
                for key, each in zip(ids, listed, strict=True)
            ]
        )
        return
    if not (seats or others):
        print_lines("no seat is running")
        return
    rows = [_row(world, seat, records[seat.launch_id]) for seat in seats]
    print_table(_HEADER, [*rows, *(_row_without_launch(world, record) for record in others)])
    for record in filter(None, [*records.values(), *others]):
        if record["name"] or record["activity"]:
            name = f" ({record['name']})" if record["name"] else ""
            print_lines(
                ", ".join(
                    filter(None, (f"{record['launch_id'][:SHORT_ID]}{name} is {record['state']}", news_of(record)))
                )
            )
    for seat in seats:
        short_id, service = seat.launch_id[:SHORT_ID], services[seat.launch_id]
        if service and service["denied"]:
            print_lines(f"{short_id} was last denied {', '.join(service['denied'][-3:])}")
        if service and (servers := service.get("servers")):
            print_lines(f"{short_id} serves {', '.join(map(_health, servers))}")
        if live := grants.get(seat.launch_id):
            print_lines(*_news(short_id, live))
        if seat.keeper_trouble:
            print_lines(f"warning: the keeper of {short_id} {seat.keeper_trouble}")


def _seat_data(seat: RunningSeat, record: "SeatRecord | None") -> dict[str, Any]:
    """Inside a sandbox there is no record to be had."""
    return (record_data(record) if record else {"state": None}) | asdict(seat) | {"started": timestamp_of(seat.started)}


def _health(server: ServerHealth) -> str:
    facts = [
        f"{count:,} {noun}{'s' * (count != 1)}"
        for noun, count in (("call", server["calls"]), ("failure", server["failures"]))
        if count
    ]
    state = f"failed: {server['last_failure']}" if server["state"] == "failed" else server["state"]
    return f"{server['name']} ({', '.join([state, *facts])})"


def _grants(world: World, seat: SeatLabel) -> dict[str, list[str]]:
    summary = read_summary(str(world.state), seat["launch_id"])
    held = summary["sandbox"]["grants"] if summary else seat["grants"]
    return {
        "held": held,
        "allowed": [grant for grant in held if grant not in seat["grants"]],
        "revoked": [grant for grant in seat["grants"] if grant not in held],
        "waiting": summary["waiting"] if summary else [],
        "troubles": summary["troubles"] if summary else [],
    }


def _news(short_id: str, grants: dict[str, list[str]]) -> list[str]:
    forms = {
        "allowed": "was allowed {}",
        "revoked": "no longer has {}",
        "waiting": "asks for {}; acompose allow answers",
    }
    lines = [f"{short_id} {form.format(', '.join(grants[key]))}" for key, form in forms.items() if grants[key]]
    return [*lines, *(f"warning: in {short_id}, {trouble}" for trouble in grants["troubles"])]


def _row(world: World, seat: RunningSeat, record: "SeatRecord | None") -> tuple[object, ...]:
    return (
        ("  " * (seat.depth - 1) + "`-" if seat.depth else "") + seat.launch_id[:SHORT_ID],
        seat.pid,
        seat.role or "-",
        (record and record["harness"]) or seat.harness or "-",  # an agent with no adapter is launched as `shell`
        record["state"] if record else "-",
        duration(seat.age_seconds),
        f"{seat.cpu_percent:.0f}%",
        size(seat.memory_bytes),
        "-" if seat.tmp_bytes is None else ">" * (not seat.tmp_is_whole) + size(seat.tmp_bytes),
        cost(record["dollars"]) if record and record["tokens"] else "-",
        seat.sandbox + (" (partial)" if seat.not_enforced else ""),
        ", ".join([*seat.degraded, *(["keeper"] if seat.keeper_trouble else [])]) or "-",
        abbreviate(world, Path(seat.workspace)),
    )


def _row_without_launch(world: World, record: "SeatRecord") -> tuple[object, ...]:
    known = (record["launch_id"][:SHORT_ID], record["pid"], record["role"], record["harness"], record["state"])
    age, place = duration(max(0, time.time() - record["began"])), abbreviate(world, Path(record["workspace"]))
    return (*(each or "-" for each in known), age, *["-"] * 6, place)
