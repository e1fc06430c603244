"""The skills in a staged home: the role's, then the user's own."""

from collections.abc import Collection, Mapping
from pathlib import Path

from harness_adapters.protocol import Adapter, Link, Setup
from policies.world import World
from supervisor.converge.mounts import mounted_skills


def skill_links(
    world: World,
    adapter: Adapter,
    role_skills: Mapping[str, Path],
    roster_skills: Collection[str],
    shared: Collection[str],
) -> Setup:
    """Personal skills are linked where they are, so an edit shows at once and costs a launch nothing."""
    folder = adapter.layout.home.skills
    links = {name: Link(f"{folder}/{name}", directory, firm=True) for name, directory in role_skills.items()}
    mounted = mounted_skills(world)
    withheld = []
    for directory in adapter.personal(world).skills:
        for name, kind in world.entries(directory).items():
            if kind not in ("directory", "link") or name.startswith(".") or directory / name in mounted:
                continue
            if name in shared:  # a general skill of ours gives way to the user's own
                links[name] = Link(f"{folder}/{name}", directory / name, firm=True)
            elif name in role_skills:
                withheld.append(f"your skill {name} (the role has its own)")
            elif name in roster_skills:
                withheld.append(f"your skill {name} (it is another role's)")
            else:
                links.setdefault(name, Link(f"{folder}/{name}", directory / name, firm=True))
    return Setup(entries=tuple(links.values()), withheld=tuple(withheld))
