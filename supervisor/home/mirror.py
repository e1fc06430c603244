"""Links that make a staged home look like the real one, so git, shells and toolchains find their files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from harness_adapters.protocol import Link
from policies.world import World, directory_from


def mirror(world: World, claims: Iterable[str]) -> list[Link]:
    """Link everything in the real home but `claims`. A claim's parents are mirrored one level down."""
    return list(_mirror(world, world.home, "", [claim.split("/") for claim in claims]))


def _mirror(world: World, source: Path, prefix: str, claims: list[list[str]]) -> Iterator[Link]:
    here = [claim[0] for claim in claims if len(claim) == 1]
    ignore = tuple(sorted({name[:-1] for name in here if name.endswith("*")}))
    targets = {name: source / name for name in world.entries(source, ignore)}
    if not prefix:
        config = directory_from(world, "XDG_CONFIG_HOME", ".config")
        if world.kind(config) == "directory":
            targets[".config"] = config
    for name, target in targets.items():
        if name in here:
            continue
        deeper = [claim[1:] for claim in claims if claim[0] == name]
        if deeper:
            yield from _mirror(world, target, f"{prefix}{name}/", deeper)
        else:
            yield Link(prefix + name, target)
