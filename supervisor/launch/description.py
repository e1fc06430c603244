"""What a seat can learn about itself."""

import json
from pathlib import Path
from typing import Any

from policies.errors import Failure
from policies.world import World
from supervisor.handoff.environment import LAUNCH_ID, SEAT


def current_seat(world: World) -> dict[str, Any] | None:
    """The description that the launch left for this seat, or None outside one."""
    path = world.variable(SEAT)
    if not path:
        return None
    try:
        description: dict[str, Any] = json.loads(world.read(Path(path)) or b"")
    except ValueError:
        raise Failure(f"{path}: this seat's description is missing or damaged; launch it again") from None
    return {"launch_id": world.variable(LAUNCH_ID), **description}
