"""`ps`."""

from dataclasses import asdict
from pathlib import Path

import click

from policies.audit import timestamp_of
from policies.world import World, abbreviate
from supervisor.audit.seats import RunningSeat, live_seats
from supervisor.audit.wording import SHORT_ID, duration, size
from supervisor.base.keeper_client import service_status
from supervisor.base.live_record import read_summary
from supervisor.base.messages import SeatLabel, ServerHealth
from supervisor.base.running_seats import sandboxed_seats
from supervisor.output import json_option, print_json, print_lines, print_table

_HEADER = ("ID", "PID", "ROLE", "HARNESS", "AGE", "CPU", "MEMORY", "SANDBOX", "DEGRADED", "WORKSPACE")


@click.command()
@json_option
@click.pass_obj
def ps_command(world: World, as_json: bool) -> None:
    """CPU and memory are those of the harness and every process beneath it.

    \b
    Example:
      acompose ps --json
    """
    seats = live_seats(world)
    # Asking would start a service that is not running.
    services = [service_status(str(world.state), seat.launch_id) if seat.service_pid else None for seat in seats]
    grants = {each["launch_id"]: _grants(world, each) for each in sandboxed_seats(str(world.state))}
    if as_json:
        print_json(
            [
                asdict(seat)
                | {"started": timestamp_of(seat.started), "service": service, "grants": grants.get(seat.launch_id)}
                for seat, service in zip(seats, services, strict=True)
            ]
        )
    elif seats:
        print_table(_HEADER, (_row(world, seat) for seat in seats))
        for seat, service in zip(seats, services, strict=True):
            if service and service["denied"]:
                print_lines(f"{seat.launch_id[:SHORT_ID]} was last denied {', '.join(service['denied'][-3:])}")
            if service and (servers := service.get("servers")):
                print_lines(f"{seat.launch_id[:SHORT_ID]} serves {', '.join(map(_health, servers))}")
            if live := grants.get(seat.launch_id):
                print_lines(*_news(seat.launch_id[:SHORT_ID], live))
            if seat.keeper_trouble:
                print_lines(f"warning: the keeper of {seat.launch_id[:SHORT_ID]} {seat.keeper_trouble}")
    else:
        print_lines("no seat is running")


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


def _row(world: World, seat: RunningSeat) -> tuple[object, ...]:
    return (
        ("  " * (seat.depth - 1) + "`-" if seat.depth else "") + seat.launch_id[:SHORT_ID],
        seat.pid,
        seat.role or "-",
        seat.harness or "-",
        duration(seat.age_seconds),
        f"{seat.cpu_percent:.0f}%",
        size(seat.memory_bytes),
        seat.sandbox + (" (partial)" if seat.not_enforced else ""),
        ", ".join([*seat.degraded, *(["keeper"] if seat.keeper_trouble else [])]) or "-",
        abbreviate(world, Path(seat.workspace)),
    )
