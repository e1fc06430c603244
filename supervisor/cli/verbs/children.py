"""`wait`, `logs`, `attach`, `send` and `stop`."""

import math
import os
import re
import sys
from collections.abc import Sequence
from typing import Any, Literal

import click

from policies.errors import BadInput, Failure
from policies.world import MAX_FILE_BYTES
from supervisor.base import keeper_client
from supervisor.base.environment import KEEPER
from supervisor.base.messages import ControlRequest
from supervisor.cli.limit_options import limit_options, take_limits
from supervisor.output import json_option, print_json, print_lines
from supervisor.storage.recorder import Recorder

# As `timeout` has it.
_TIMED_OUT = 124
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


def _seconds(context: click.Context, parameter: click.Parameter, typed: str | None) -> float:
    if typed is None:
        return -1.0
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([smh]?)", typed.strip().lower(), re.ASCII)
    if not found or math.isinf(seconds := float(found[1]) * _UNITS[found[2]]):
        raise click.BadParameter("give seconds, or a time such as 90s, 10m or 2h")
    return seconds


def carry_out(
    world: Recorder,
    verb: Literal["wait", "logs", "send", "stop"],
    names: Sequence[str],
    switches: dict[str, bool],
    *,
    timeout: float = -1.0,
    text: bytes = b"",
    limits: dict[str, str] | None = None,
) -> list[dict[str, Any]]:
    """A sandboxed seat can read no child's files, so its keeper does the work."""
    request: ControlRequest = {
        "verb": verb,
        "names": list(names),
        "switches": [name for name, is_on in switches.items() if is_on],
        "timeout": timeout,
        "text": text,
        "limits": limits or {},
    }
    if address := world.variable(KEEPER) and world.env[KEEPER]:
        return list(keeper_client.control_children(address, request))
    from supervisor.dispatch import control

    return control.carry_out(world, request)


def checked_prompt(prompt: bytes, source: str) -> bytes:
    if not prompt.strip():
        raise BadInput(f"{source} is empty; say there what the child is to do")
    if len(prompt) > MAX_FILE_BYTES:
        raise BadInput(f"{source} has more than {MAX_FILE_BYTES:,} bytes; shorten it")
    return prompt


def print_outcomes(outcomes: Sequence[dict[str, Any]]) -> None:
    for outcome in outcomes:
        facts = [outcome["state"] if outcome["ended"] else f"still {outcome['state']}"]
        facts += [f"({outcome['cause']})"] if outcome["cause"] else []
        report = (outcome["report"] or "").expandtabs().splitlines() if outcome["ended"] else []
        print_lines(f"{outcome['name']}: {' '.join(facts)}", *(f"  {line}".rstrip() for line in report))
        for grant, reason in outcome["not_granted"].items():
            print_lines(f"{outcome['name']} asked for {grant} and did not get it: {reason}")


def exit_status(outcomes: Sequence[dict[str, Any]]) -> int:
    if not all(outcome["ended"] for outcome in outcomes):
        return _TIMED_OUT
    return 0 if all(outcome["state"] == "done" for outcome in outcomes) else 1


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--any", "for_any", is_flag=True, help="Return as soon as one has ended, and tell only of that one.")
@click.option("--timeout", metavar="TIME", callback=_seconds, help="Give up after this long, such as 90 or 10m.")
@json_option
@click.pass_obj
def wait_command(world: Recorder, names: tuple[str, ...], for_any: bool, timeout: float, as_json: bool) -> int:
    """With no NAME it waits for all of this repository's. The status is 0 if all are done, 1 if one is not, and 124 if
    the time ran out first. The children then go on.

    \b
    Examples:
      acompose wait issue-42
      acompose wait parser --any --timeout 30m --json
    """
    outcomes = carry_out(world, "wait", names, {"any": for_any}, timeout=timeout)
    if for_any and (ended := [outcome for outcome in outcomes if outcome["ended"]]):
        outcomes = [min(ended, key=lambda outcome: outcome["ended"])]
    (print_json if as_json else print_outcomes)(outcomes)
    return exit_status(outcomes)


@click.command()
@click.argument("name", required=False)
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the child ends.")
@click.pass_obj
def logs_command(world: Recorder, name: str | None, follow: bool) -> None:
    """It is plain text, and stays after the child and its window have gone.

    \b
    Example:
      acompose logs issue-42 -f
    """
    carry_out(world, "logs", [] if name is None else [name], {"follow": follow})


@click.command()
@click.argument("name", required=False)
@click.pass_obj
def attach_command(world: Recorder, name: str | None) -> None:
    """Ctrl-] leaves the child running. Every other key goes to it, Ctrl-C too.

    \b
    Example:
      acompose attach issue-42
    """
    from supervisor.dispatch.control import find_one
    from supervisor.dispatch.outcome import outcome_of
    from supervisor.dispatch.window import attach

    if world.variable(KEEPER) or not (os.isatty(0) and os.isatty(1)):
        raise Failure("attach needs a terminal outside any sandbox; use acompose logs -f and acompose send")
    child = find_one(world, [] if name is None else [name])
    print_lines(f"Attached to {child['name']}. Ctrl-] leaves it running.")
    attach(str(world.state), child["id"])
    print_lines("")
    print_outcomes([{**outcome_of(str(world.state), child["id"]), "report": None}])


@click.command()
@click.argument("name")
@click.argument("text")
@click.option("--now", is_flag=True, help="Interrupt a running child, instead of waiting for the end of its turn.")
@click.option("--wait", "waits", is_flag=True, help="Wait for the child to end, as `wait` does.")
@limit_options
@json_option
@click.pass_obj
def send_command(world: Recorder, /, name: str, text: str, now: bool, waits: bool, as_json: bool, **flags: Any) -> int:
    """A TEXT of `-` is read from stdin. The flags for limits change those of a child that has ended.

    \b
    Examples:
      acompose send issue-42 "Also update the changelog." --wait
      make test 2>&1 | acompose send issue-42 -
    """
    limits = take_limits(flags)
    message = checked_prompt(
        sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if text == "-" else os.fsencode(text), "the message"
    )
    (sent,) = carry_out(world, "send", [name], {"now": now}, text=message, limits=limits)
    if not as_json:
        print_lines(sent["delivery"])
    outcomes = carry_out(world, "wait", [sent["id"]], {}) if waits else []
    if as_json:
        print_json(outcomes or [sent])
    else:
        print_outcomes(outcomes)
    return exit_status(outcomes)


@click.command()
@click.argument("names", nargs=-1, metavar="NAME...")
@click.option("--all", "every", is_flag=True, help="Stop all of this repository's children.")
@json_option
@click.pass_obj
def stop_command(world: Recorder, names: tuple[str, ...], every: bool, as_json: bool) -> None:
    """It returns once they have ended. `send` starts a stopped child again.

    \b
    Examples:
      acompose stop issue-42
      acompose stop --all
    """
    if bool(names) == every:
        raise click.UsageError("name the children to stop, or pass --all in their place")
    outcomes = carry_out(world, "stop", names, {})
    if as_json:
        print_json(outcomes)
    else:
        print_outcomes([outcome | {"report": None} for outcome in outcomes])
