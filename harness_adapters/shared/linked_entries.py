"""Links that make a directory of a staged home stand in for one of the user's."""

from collections.abc import Container
from pathlib import Path

from harness_adapters.protocol import Link
from policies.world import World


def linked_entries(world: World, real: Path, place: str, but: Container[str]) -> list[Link]:
    return [Link(f"{place}/{name}", real / name) for name in world.entries(real) if name not in but]
