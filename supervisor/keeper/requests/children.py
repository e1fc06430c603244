"""Wait for, read, stop or write to the seat's own children."""

import contextlib
import os
import threading
from functools import partial

from supervisor.base import channel
from supervisor.base.messages import ControlRequest, checked
from supervisor.base.seat_state import SeatState
from supervisor.dispatch import control
from supervisor.dispatch.resumption import AskingSeat
from supervisor.keeper.requests import as_parent
from supervisor.keeper.requests.dispatch import adopt, world_of


def handle(seat: SeatState, asker: int, message: object, descriptors: list[int]) -> None:
    for given, stream in zip(descriptors, (1, 2), strict=False):
        os.dup2(given, stream)
    channel.answer(asker, lambda: _serve(seat, asker, checked(message, ControlRequest)))


def _serve(seat: SeatState, asker: int, request: ControlRequest) -> object:
    if request["verb"] != "send":
        threading.Thread(target=_end_with, args=(asker,), daemon=True).start()
    world = world_of(seat)
    try:
        asking = AskingSeat(seat["launch_id"], as_parent(seat), partial(adopt, world, seat))
        return control.carry_out(world, request, asking)
    except BrokenPipeError:  # as in `logs | head`
        return []


def _end_with(asker: int) -> None:
    """A wait may take hours, and a seat has room for only so many requests."""
    with contextlib.suppress(OSError):
        os.read(asker, 1)
    os._exit(0)
