"""A repository's layer: what its seats have written in their homes. It imports built-in modules only.

    layers/NAME/root/...         what ended seats wrote, at its full path; a lower directory of every overlay
    layers/NAME/seats/ID/N/      one running seat's upper directory for its Nth overlay

Two live overlays must not share an upper directory, so each seat has its own, which is merged when it has ended.
"""

import marshal
import os

from supervisor.base.locks import PATIENCE_SECONDS, take_lock
from supervisor.base.system import ABSENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    class Overlay(TypedDict):
        path: str
        shows_real: bool
        """The user's own directory is a lower one. It is not for the top of the home."""
        holds_programs: bool
        is_kept: bool

    class Writes(TypedDict):
        """What a merge must know of a seat's upper directories."""

        pid: int
        overlays: list[Overlay]
        settings: str
        """The directory of settings that was the topmost lower one."""


WRITES = "writes"
INSTALLS = "installs"


def open_layer(layer: str) -> int:
    """A descriptor to lock: shared while a launch starts to use the layer, exclusive to change it."""
    os.makedirs(f"{layer}/seats", 0o700, exist_ok=True)
    return os.open(layer, os.O_RDONLY | os.O_DIRECTORY)


def join_layer(layer: str, launch_id: str, writes: "Writes") -> int:
    """Make this seat's directory in the layer. It counts as running while the returned descriptor is open."""
    lock = open_layer(layer)
    try:
        _catch_up(layer)
        take_lock(lock, shared=True, patience=PATIENCE_SECONDS)
        os.mkdir(own := f"{layer}/seats/{launch_id}", 0o700)
        take_lock(held := os.open(own, os.O_RDONLY | os.O_DIRECTORY))
        with open(f"{own}/{WRITES}", "wb") as file:
            file.write(marshal.dumps(writes))  # type: ignore[arg-type]
        return held
    finally:
        os.close(lock)


def read_writes(directory: str) -> "Writes | None":
    try:
        with open(f"{directory}/{WRITES}", "rb") as file:
            writes: Writes = marshal.loads(file.read())
    except (*ABSENT, EOFError, ValueError):
        return None
    return writes


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def _catch_up(layer: str) -> None:
    """Get what a seat that has just ended wrote, and lose a seat's install of what the user has since installed."""
    seats = [read_writes(f"{layer}/seats/{name}") for name in os.listdir(f"{layer}/seats")]
    if any(writes and not is_alive(writes["pid"]) for writes in seats) or any(map(os.path.lexists, installs_in(layer))):
        from supervisor.sandbox import layer_merging

        layer_merging.merge_ended_seats(layer)
        layer_merging.drop_replaced_installs(layer)


def installs_in(layer: str) -> list[str]:
    """What seats have added among the user's programs."""
    try:
        with open(f"{layer}/{INSTALLS}", "rb") as file:
            return [os.fsdecode(path) for path in file.read().split(b"\0") if path]
    except ABSENT:
        return []
