"""A dispatch from inside a sandbox, which only the seat's keeper can carry out."""

import os
from typing import Any

from policies.errors import BadInput
from supervisor.base.channel import MAX_MESSAGE_BYTES
from supervisor.base.keeper_client import connect


def ask_keeper(address: str, name: str, role: str | None, prompt: bytes, *, dry_run: bool) -> dict[str, Any]:
    """Returns the child's report. See `supervisor.keeper.requests.dispatch` for the other side."""
    if len(prompt) > MAX_MESSAGE_BYTES:
        raise BadInput(f"inside a sandbox a prompt holds at most {MAX_MESSAGE_BYTES:,} bytes; shorten it")
    keeper = connect(address, "dispatch")
    keeper.tell(name, role or "", "dry-run" if dry_run else "")
    keeper.tell("stderr", descriptors=[2])  # for set-up's progress
    report = keeper.ask(os.fsdecode(prompt))
    assert isinstance(report, dict)
    return report
