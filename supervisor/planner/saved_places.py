"""Where the files that one seat saved are now."""

import heapq
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from policies.world import World
from supervisor.planner.layer_collection import measure
from supervisor.sandbox import layers, saved_files

_LISTED = 20


@dataclass
class SavedPlace:
    directory: str
    kept: str
    """For how long, in words."""
    count: int
    files: list[str]
    """The first of them."""


def saved_by(world: World, launch_id: str, session_home: str | None) -> list[SavedPlace]:
    """It goes by the disk, since a seat may be running, or its keeper may have been killed."""
    return [place for place in _places(world, launch_id, session_home) if place.count]


def _places(world: World, launch_id: str, session_home: str | None) -> Iterator[SavedPlace]:
    own = world.state / "seats" / launch_id
    if own.name == launch_id:
        until = time.localtime(measure([own]).changed + saved_files.KEPT_DAYS * 86_400)
        files = (f"{own}{path}" for path in saved_files.saved_in(str(own), str(world.resolve(world.home))))
        yield _place(str(own), f"kept until {time.strftime('%Y-%m-%d', until)}", files)
    for layer in world.state.glob("layers/*"):
        if writes := layers.seats_in(str(layer)).get(seat := f"{layer}/seats/{launch_id}"):
            for upper in (f"{seat}/{at}" for at, each in enumerate(writes["overlays"]) if not each["shows_real"]):
                paths = (f"{upper}/{name}" for name in saved_files.plain_names(upper))
                # What the seat deleted is a device there.
                found = (path for path in paths if os.path.isfile(path) or os.path.isdir(path))
                yield _place(upper, f"to be moved to {own} once the seat has ended", found)
    if session_home and Path(session_home).is_relative_to(world.state):
        kept = "in the session home that it shares with other seats, kept until you delete them"
        yield _place(session_home, kept, saved_files.in_session_home(session_home))


def _place(directory: str, kept: str, files: Iterable[str]) -> SavedPlace:
    found = list(files)
    return SavedPlace(
        directory, kept, len(found), heapq.nsmallest(_LISTED, found, key=lambda path: (path.count("/"), path))
    )
