"""`whoami`."""

from typing import Any

import click

from policies.errors import Failure
from policies.world import World
from supervisor.cli.output import json_option, print_json, print_lines
from supervisor.launch.description import current_seat


@click.command()
@json_option
@click.pass_obj
def command(world: World, as_json: bool) -> None:
    """Say which seat this is, from inside it.

    \b
    Example:
      acompose engineer shell -c 'agent-compose whoami'
    """
    seat = current_seat(world)
    if seat is None:
        raise Failure("not inside a seat; start one with: acompose ROLE HARNESS")
    if as_json:
        print_json(seat)
        return
    rows = [
        *((key, seat[key]) for key in ("role", "name", "purpose", "harness", "workspace", "home", "bundle")),
        ("skills", ", ".join(seat["skills"])),
        ("mcp", ", ".join(seat["mcp"]["selected"])),
        *_sandbox_rows(seat["sandbox"]),
        *(("withheld", phrase) for phrase in seat["withheld"]),
        *(("degraded", f"{step}: {reason}") for step, reason in seat["degraded"].items()),
        ("launch", seat["launch_id"]),
    ]
    print_lines(*(f"{label:<10} {value}" for label, value in rows if value))


def _sandbox_rows(sandbox: dict[str, Any]) -> list[tuple[str, str]]:
    if sandbox["backend"] == "off":
        return [("sandbox", "off")]
    return [
        ("sandbox", sandbox["backend"]),
        ("writable", ", ".join(sandbox["writable"])),
        ("granted", ", ".join(sandbox["grants"])),
        ("hidden", ", ".join(sandbox["hide"])),
        ("network", "open" if sandbox["network"] is None else ", ".join(sandbox["network"]) or "closed"),
    ]
