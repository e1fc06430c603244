"""Take a proposed change to the config into the inbox. No request approves one."""

import os
from pathlib import Path

from pydantic import ValidationError

from policies.config.proposal import Proposal
from policies.errors import Failure, cause_of
from supervisor.base import channel
from supervisor.base.messages import ProposeRequest, checked
from supervisor.base.seat_state import SeatState
from supervisor.config import inbox
from supervisor.storage.recorder import Recorder


def handle(seat: SeatState, asker: int, message: object, _: list[int]) -> None:
    channel.answer(asker, lambda: _accept(seat, checked(message, ProposeRequest)["proposal"]))


def _accept(seat: SeatState, text: str) -> str:
    world = Recorder(seat["env"], Path(seat["cwd"]))
    try:
        proposal = Proposal.model_validate_json(text)
        inbox.check(world, proposal)
    except (Failure, OSError, ValidationError):
        # The seat's own check has the details. Ours could quote a hidden file that the seat has linked to.
        raise Failure(f"the keeper refuses this proposal for the config of {world.cwd}; propose from there") from None
    # Our parent is the service, which ends only after the keeper has cleaned up.
    origin = inbox.ProposingSeat(pid=seat["pid"], keeper_pid=os.getppid(), role=seat["plan"]["record"]["role"])
    try:
        return inbox.submit(world, proposal, origin).id
    except (Failure, OSError) as error:
        raise Failure(cause_of(error)) from None
