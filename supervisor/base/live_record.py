"""The file that holds a running seat's live grants and requests. Only its keeper's service writes it."""

import os

from supervisor.base.channel import decode, encode
from supervisor.base.keeper_client import control_path
from supervisor.base.system import write_new

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypedDict

    class LiveRecord(TypedDict):
        reach: dict[str, Any] | None
        """None while the seat has only what it was launched with."""
        requests: dict[str, str]


def read_live_record(state: str, launch_id: str) -> "LiveRecord":
    try:
        with open(control_path(state, launch_id, "live"), "rb") as file:
            record: LiveRecord = decode(file.read())
            return record
    except (OSError, EOFError):
        return {"reach": None, "requests": {}}


def write_live_record(state: str, launch_id: str, record: "LiveRecord") -> None:
    path = control_path(state, launch_id, "live")
    write_new(staged := f"{path}.{os.urandom(4).hex()}", encode(record), 0o600)
    os.rename(staged, path)
