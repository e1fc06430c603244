"""`ps`."""

from dataclasses import asdict
from pathlib import Path

import click

from policies.audit import timestamp_of
from policies.world import World, abbreviate
from supervisor.audit.seats import RunningSeat, live_seats
from supervisor.audit.wording import SHORT_ID, duration, size
from supervisor.base.keeper_client import service_status
from supervisor.base.messages import ServerHealth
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
    if as_json:
        pairs = zip(seats, services, strict=True)
        print_json([asdict(seat) | {"started": timestamp_of(seat.started), "service": each} for seat, each in pairs])
    elif seats:
        print_table(_HEADER, (_row(world, seat) for seat in seats))
        for seat, service in zip(seats, services, strict=True):
            if service and service["denied"]:
                print_lines(f"{seat.launch_id[:SHORT_ID]} was last denied {', '.join(service['denied'][-3:])}")
            if service and (servers := service.get("servers")):
                print_lines(f"{seat.launch_id[:SHORT_ID]} serves {', '.join(map(_health, servers))}")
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
