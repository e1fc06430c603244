"""What a seat may ask of its keeper. Each module here is the request of its name.

It defines `handle(seat, asker, message, descriptors)`, which runs outside the sandbox in a process of its own and
replies through `channel.answer`. The message is the seat's to choose, and so is every file in its workspace and home.
"""

import os
import resource
import signal
from collections.abc import Callable
from importlib import import_module

from policies.errors import Failure
from supervisor.base import channel
from supervisor.base.environment import LAUNCH_ID, SELECTORS, SENTINEL, limit_variables
from supervisor.base.live_record import as_it_stands
from supervisor.base.seat_state import Parent, SeatState
from supervisor.base.version import VERSION
from supervisor.keeper import faults

NAMES = ("launch", "dispatch", "children", "propose")
PATIENCE_SECONDS = 10


def serve(seat: SeatState, name: str, asker: int, open_files: int) -> None:
    """`open_files` is the user's own limit, which the service has raised."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    message, descriptors = receive(asker)
    try:
        require_same_version(seat)
    except Failure as error:
        channel.send_failure(asker, error)
        return
    handle = import_module(f"{__name__}.{name}").handle
    attempt(seat, name, asker, lambda: handle(as_it_stands(seat), asker, message, descriptors))


def receive(asker: int) -> tuple[object, list[int]]:
    """The request and its descriptors. This process ends if the seat does not send them in time."""
    os.set_blocking(asker, True)
    os.set_inheritable(asker, False)
    descriptors: list[int] = []
    signal.alarm(PATIENCE_SECONDS)
    message = channel.receive(asker, descriptors, channel.MAX_SEAT_BYTES)
    signal.alarm(0)
    return message, descriptors


def attempt(seat: SeatState, name: str, asker: int, answer: Callable[[], object]) -> None:
    """If `answer` meets a bug, log it, and tell the asker where to read of it."""
    if faults.attempt(seat, name, answer):
        see = f"outside the seat, see acompose audit show {seat['launch_id']}"
        channel.send_failure(asker, Failure(f"the keeper failed; {see}"))


def require_same_version(seat: SeatState) -> None:
    """Another version might read the seat's plan as a wider reach than it is."""
    if (planned_by := seat["plan"]["record"]["version"]) != VERSION:
        raise Failure(f"agent-compose went from {planned_by} to {VERSION} while this seat ran; start a new seat")


def as_parent(seat: SeatState) -> Parent:
    keeper_plan = seat["plan"]["keeper"]
    assert keeper_plan and keeper_plan["as_parent"], "only a sandboxed seat asks its keeper"
    return keeper_plan["as_parent"]


def childs_environment(seat: SeatState) -> dict[str, str]:
    """The caller's environment as it was at the launch, marked as inside this seat."""
    keeper_plan = seat["plan"]["keeper"]
    assert keeper_plan
    env = {name: value for name, value in seat["env"].items() if name not in SELECTORS}
    env |= limit_variables(seat["plan"].get("limits", {}))  # a seat may be older than this code
    return env | {SENTINEL: "1", "AGENT_COMPOSE_LAUNCH_DEPTH": str(keeper_plan["depth"]), LAUNCH_ID: seat["launch_id"]}
