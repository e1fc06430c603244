"""The skills in a staged home: the role's, then the user's own."""

from pathlib import Path

from harness_adapters.protocol import Adapter, Link, Setup
from policies.composition import Bundle
from policies.roster import Roster
from policies.world import World
from supervisor.converge.mounts import mounted_skills

# Skills are linked through this one link, so a new bundle takes one rename, and a running seat never sees a mix.
_BUNDLE = ".bundle"


def skill_links(world: World, adapter: Adapter, home: Path, bundle: Bundle | None, roster: Roster | None) -> Setup:
    """Personal skills are linked where they are, so an edit shows at once and costs a launch nothing."""
    folder = adapter.layout.home.skills
    role_skills = bundle.skills if bundle else {}
    roster_skills = roster.skill_ids if roster else ()
    shared = {skill.id for source in roster.shared for skill in source.skills} if roster else ()
    links = {"": Link(_BUNDLE, bundle.directory, firm=True)} if bundle else {}
    prefix = f"{bundle.directory}/" if bundle else ""
    for name, directory in role_skills.items():
        links[name] = Link(f"{folder}/{name}", home / _BUNDLE / str(directory).removeprefix(prefix), firm=True)
    mounted = mounted_skills(world)
    withheld = []
    for directory in adapter.personal(world).skills:
        for name, kind in world.entries(directory).items():
            if kind not in ("directory", "link") or name.startswith(".") or (str(directory), name) in mounted:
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
