"""The skills in a staged home: the role's, then the user's own."""

from pathlib import Path

from harness_adapters.protocol import Adapter, Link, Setup, Skills
from policies.roles.composition import Bundle
from policies.roles.roster import Roster
from policies.world import World
from supervisor.host.skill_links import linked_skills

# Skills are linked through this one link, so a new bundle takes one rename, and a running seat never sees a mix.
_BUNDLE = ".bundle"


def skill_links(
    world: World, adapter: Adapter, home: Path, bundle: Bundle | None, roster: Roster | None
) -> tuple[Setup, Skills]:
    """The links to a home's skills. The user's own are linked in place, so an edit shows at once."""
    folder = adapter.layout.home.skills
    role_skills = bundle.skills if bundle else {}
    roster_skills = roster.skill_ids if roster else ()
    shared = {skill.id for source in roster.shared for skill in source.skills} if roster else ()
    links = {"": Link(_BUNDLE, bundle.directory, firm=True)} if bundle else {}
    prefix = f"{bundle.directory}/" if bundle else ""
    for name, directory in role_skills.items():
        links[name] = Link(f"{folder}/{name}", home / _BUNDLE / str(directory).removeprefix(prefix), firm=True)
    converged = linked_skills(world)
    own: dict[str, Path] = {}
    unwanted, withheld = [], []
    for directory in adapter.personal(world).skills:
        for name, kind in world.entries(directory).items():
            if kind not in ("directory", "link") or name.startswith("."):
                continue
            if (str(directory), name) in converged:
                unwanted.append(directory / name)
            elif name in shared:  # a general skill of ours gives way to the user's own
                own.setdefault(name, directory / name)
            elif name in role_skills or name in roster_skills:
                reason = "the role has its own" if name in role_skills else "it is another role's"
                withheld.append(f"your skill {name} ({reason})")
                unwanted.append(directory / name)
            else:
                own.setdefault(name, directory / name)
    links |= {name: Link(f"{folder}/{name}", directory, firm=True) for name, directory in own.items()}
    skills = Skills({**role_skills, **own}, tuple(unwanted))
    return Setup(entries=tuple(links.values()), withheld=tuple(withheld)), skills
