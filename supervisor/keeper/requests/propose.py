"""Take a proposed change to the config into the inbox. No request approves one."""

import os
from pathlib import Path

from pydantic import ValidationError

from policies.config.proposal import Proposal
from policies.errors import Failure, cause_of
from supervisor.base.seat_state import SeatState
from supervisor.config import inbox
from supervisor.keeper.loop import answer
from supervisor.storage.recorder import Recorder


def handle(seat: SeatState, line: int, fields: list[str]) -> None:
    answer(line, lambda: _accept(seat, fields[0]))


def _accept(seat: SeatState, text: str) -> str:
    world = Recorder(seat["env"], Path(seat["cwd"]))
    try:
        proposal = Proposal.model_validate_json(text)
        inbox.check(world, proposal)
    except (Failure, OSError, ValidationError):
        # The seat's own check has the details. Ours could quote a hidden file that the seat has linked to.
        raise Failure(f"the keeper refuses this proposal for the config of {world.cwd}; propose from there") from None
    kept = seat["plan"]["keeper"]
    origin = inbox.ProposingSeat(pid=seat["pid"], keeper_pid=os.getppid(), role=kept["role"] if kept else None)
    try:
        return inbox.submit(world, proposal, origin).id
    except (Failure, OSError) as error:
        raise Failure(cause_of(error)) from None
