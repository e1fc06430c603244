"""What a seat may ask of its keeper. Each module here is the request of its name.

It defines `handle(seat, line, fields)`, which runs outside the sandbox in a child of the keeper, and replies through
`supervisor.keeper.loop.answer`. Every field is the seat's to choose, and so is every file in its workspace and home.
"""

import hmac
import os
import pkgutil
import signal
from importlib import import_module

from supervisor.base import channel
from supervisor.base.environment import LAUNCH_ID, SELECTORS, SENTINEL
from supervisor.base.seat_state import SeatState

_PATIENCE_SECONDS = 10


def serve(seat: SeatState, line: int) -> None:
    signal.alarm(_PATIENCE_SECONDS)
    token, _, name = "\0".join(channel.receive(line)).partition("\0")
    known = [module.name for module in pkgutil.iter_modules(__path__)]
    if hmac.compare_digest(os.fsencode(token), seat["token"].encode()) and name in known:
        fields = channel.receive(line)
        signal.alarm(0)
        import_module(f"{__name__}.{name}").handle(seat, line, fields)


def childs_environment(seat: SeatState) -> dict[str, str]:
    """The caller's environment as it was at the launch, marked as inside this seat."""
    kept = seat["plan"]["keeper"]
    assert kept
    env = {name: value for name, value in seat["env"].items() if name not in SELECTORS}
    return env | {SENTINEL: "1", "AGENT_COMPOSE_LAUNCH_DEPTH": str(kept["depth"]), LAUNCH_ID: seat["launch_id"]}
