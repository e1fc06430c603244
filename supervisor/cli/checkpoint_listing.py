"""`undo --list`."""

import os
from collections.abc import Iterator
from typing import Any

from policies.world import World
from supervisor.checkpoints.history import History
from supervisor.checkpoints.overlap import changed_between
from supervisor.checkpoints.selection import REASONS
from supervisor.checkpoints.store import NOTE, Store
from supervisor.checkpoints.trees import CheckpointTree
from supervisor.cli import change_wording as words
from supervisor.cli import checkpoint_seats as seats
from supervisor.output import print_json, print_lines, print_table

_MAX_LEFT = 20
_MAX_LISTED_SEATS = 10


def list_checkpoints(world: World, name: str | None, as_json: bool) -> None:
    everyone = seats.all_seats(world)
    listed = [seats.choose(world, name)[0]] if name is not None else seats.seats_here(world, everyone) or everyone
    data = [
        seats.seat_data(seat) | {"checkpoints": list(_checkpoints_of(seat)), "left_out": _left_out(seat)}
        for seat in listed[None if as_json else -_MAX_LISTED_SEATS :]
    ]
    if as_json:
        print_json(data)
        return
    if len(listed) > len(data):
        print_lines(f"{words.counted(len(listed) - len(data), 'older seat')} not shown (--json lists all)", "")
    for seat, described in zip(listed[-len(data) :], data, strict=True):
        print_lines(seats.title(world, seat))
        pairs = zip(seat.checkpoints, described["checkpoints"], strict=True)
        rows = [(each["number"], each["kind"], seats.ago(each), more["changed"] or "-") for each, more in pairs]
        print_table(("CHECKPOINT", "KIND", "TAKEN", "PATHS CHANGED"), rows)
        if seat is not listed[-1]:
            print_lines("")
    if data:
        left = [("", each["path"], each["why"]) for each in data[-1]["left_out"]]
        words.print_section(f"Left out at the launch of {seats.short(listed[-1])}", words.limited(left, _MAX_LEFT))
    else:
        print_lines("no seat has checkpoints")


def _checkpoints_of(seat: History) -> Iterator[dict[str, Any]]:
    for before, each in zip([seat.checkpoints[0], *seat.checkpoints], seat.checkpoints, strict=False):
        yield seats.checkpoint_data(each) | {"changed": changed_between(seat, before, each)}


def _left_out(seat: History) -> list[dict[str, str]]:
    tree = CheckpointTree(Store(seat.plan["store"]), seat.checkpoints[0]["listing"])
    top = seat.plan["workspace"]
    return [{"path": os.path.relpath(path, top), "why": REASONS[entry[NOTE]]} for path, entry in tree.left_out()]
