"""The service's side of a request that is served by a process of its own."""

from functools import partial
from typing import TYPE_CHECKING

import trio

from supervisor.base import channel
from supervisor.base.seat_state import SeatState
from supervisor.dispatch import calls
from supervisor.keeper import faults

if TYPE_CHECKING:
    from supervisor.dispatch.calls import Call


async def run(seat: SeatState, name: str, call: "Call", asker: int, *, new_session: bool = False) -> None:
    """Make the call in a new process, which inherits the connection `asker`, reads the request and answers it."""
    log = partial(faults.log, seat, "service", "request failed", request=name)
    try:
        command, stdin = calls.command_for(0), channel.frame(call)
        done = await trio.run_process(
            command, stdin=stdin, pass_fds=[asker], check=False, start_new_session=new_session
        )
        if done.returncode:
            log(status=done.returncode)
    except (OSError, RuntimeError) as error:  # the second means that no thread could be started
        log(error)
