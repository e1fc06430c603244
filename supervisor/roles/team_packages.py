"""The org's packages: which are person packages and which are skill providers."""

from collections.abc import Sequence
from pathlib import Path

from policies.errors import BadInput
from policies.roles.composition import Source
from policies.roles.roster import Roster
from policies.world import World
from supervisor.roles.provider_root import COMPOSED_PATH, SKILLS_PATH, provider_source

_MANIFESTS = {f"{stem}.{ending}" for stem in ("person", "overlay") for ending in ("yaml", "yml")}


def is_person_package(world: World, root: Path) -> bool:
    if world.kind(root) != "directory":
        raise BadInput(f"{root}: a package of your org is missing; run agent-compose config pull")
    return any(name.lower() in _MANIFESTS for name in world.entries(root))


def is_provider(world: World, root: Path) -> bool:
    return any(world.kind(root / path) == "directory" for path in (SKILLS_PATH, COMPOSED_PATH))


def team_sources(world: World, roots: Sequence[Path], roster: Roster, role: str, warnings: list[str]) -> list[Source]:
    """What the org's providers give the role. A skill gives way to one of the same id that the user already has."""
    providers = (root for root in roots if is_provider(world, root))
    return [
        provider_source(world, f"team--{number}", root, roster, role, warnings)._replace(yields=True)
        for number, root in enumerate(providers, 1)
    ]
