"""Reading the JSON objects in which we keep track of what is ours."""

import json
from pathlib import Path
from typing import Any

from policies.errors import BadInput
from policies.world import World

MAX_BYTES = 128 << 20


def read_object(world: World, path: Path) -> dict[str, Any]:
    """A missing or damaged one reads as empty, so nothing counts as ours."""
    try:
        data = json.loads(world.read(path, MAX_BYTES) or "{}")
    except (BadInput, ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}
