"""Where the Go launcher's older builds kept their state."""

import os
from pathlib import Path

from policies.world import World


def former_state(world: World) -> Path | None:
    """The old directory, if it is the only one."""
    former = world.home / ".config/agent-compose"
    return former if not os.path.lexists(world.state) and former.is_dir() and not former.is_symlink() else None


def adopt_former_state(world: World) -> None:
    """Every command does this first: one that made the new directory would strand the old one."""
    if former := former_state(world):
        former.rename(world.state)
        former.symlink_to(world.state)
