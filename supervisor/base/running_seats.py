"""The sandboxed seats whose keepers are alive, from their status files. It is quick, since `allow` waits for it."""

import os

from supervisor.base.channel import decode
from supervisor.base.keeper_client import status_path
from supervisor.base.locks import take_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.messages import SeatLabel


def sandboxed_seats(state: str) -> "list[SeatLabel]":
    """Oldest first."""
    folder, _, suffix = status_path(state, "").rpartition("/")
    try:
        names = [name for name in os.listdir(folder) if name.endswith(suffix)]
    except OSError:
        return []
    return sorted(filter(None, [_label(f"{folder}/{name}") for name in names]), key=lambda seat: seat["began_ns"])


def _label(path: str) -> "SeatLabel | None":
    try:
        with open(path, "rb") as file:
            return None if take_lock(file.fileno(), shared=True) else decode(file.read()).get("seat")
    except (OSError, EOFError):
        return None


def descendants(seat: "SeatLabel", seats: "list[SeatLabel]") -> "list[SeatLabel]":
    """Each before its own."""
    children = [each for each in seats if each["parent_id"] == seat["launch_id"]]
    return [each for child in children for each in (child, *descendants(child, seats))]
