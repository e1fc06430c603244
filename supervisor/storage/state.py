"""Our state directory: the names of what is in it, its JSON records, and where older builds kept it."""

import json
import os
from pathlib import Path
from typing import Any

from policies.errors import BadInput
from policies.world import World
from supervisor.base.system import digest

_MAX_RECORD_BYTES = 128 << 20


def name_for(value: object) -> str:
    """A short name for a value. It is the same in every version, since stored files and homes are found by it."""
    return digest(ascii(value).encode())


def read_object(world: World, path: Path) -> dict[str, Any]:
    """Read a JSON record of what we wrote. A missing or damaged one is empty, so nothing counts as ours."""
    try:
        data = json.loads(world.read(path, _MAX_RECORD_BYTES) or "{}")
    except (BadInput, ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}


def former_state(world: World) -> Path | None:
    """The directory of the Go launcher's older builds, if it is the only one."""
    former = world.home / ".config/agent-compose"
    return former if not os.path.lexists(world.state) and former.is_dir() and not former.is_symlink() else None


def adopt_former_state(world: World) -> None:
    """Move the old directory into place. Every command does this first, before it can make a new one."""
    if former := former_state(world):
        former.rename(world.state)
        former.symlink_to(world.state)
