"""One small run keeps the soak true to the product."""

from tests.soak import scenes
from tests.soak.__main__ import soak
from tests.soak.run import Run


def test_scenes_that_are_played_side_by_side_leave_all_whole(machine):
    played = [scenes.edited, scenes.layer, scenes.undone, scenes.served, scenes.granted, scenes.landed, scenes.layer]

    assert soak(Run(machine, kill_chance=0), played, at_once=3, seed=0) == []
