"""What a sandbox hides from a verb, which must not take it for absent."""

from pathlib import Path

from policies.errors import Failure
from policies.world import World
from supervisor.base.environment import KEEPER
from supervisor.config.files import resolved_config
from supervisor.mcp.location import inventory_path


def visible_inventory(world: World) -> Path:
    path = inventory_path(world)
    if world.variable(KEEPER) and world.kind(path) != "file":
        raise Failure("a sandbox hides the inventory; run this outside the seat, or here: agent-compose whoami")
    return path


def hides_indexed_files(world: World) -> bool:
    """Whether the config's index covers the user's own files, which this seat cannot see."""
    return bool(world.variable(KEEPER)) and "user" in resolved_config(world).config.sources.scan
