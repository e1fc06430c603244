"""One provider's directory: its ordinary skills, its composed ones and its `roles.kdl`."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from policies.errors import BadInput
from policies.formats.kdl import read_kdl
from policies.roles.composition import FOR_EVERY_ROLE, Decision, Skill, Source
from policies.roles.role_graph import POLICY_PATH, Bindings, RoleGraph, Selector, role_graph_from, select
from policies.roles.roster import Roster
from policies.world import EntryKind, World
from supervisor.roles.link_guard import LinkGuard

SKILLS_PATH = ".agents/skills"
COMPOSED_PATH = ".agents/composed"


class SkillDirectory(NamedTuple):
    """A directory of skills, each in a directory named by its id."""

    world: World
    guard: LinkGuard
    path: Path
    kinds: dict[str, EntryKind]

    @classmethod
    def at(cls, world: World, root: Path, path: Path) -> "SkillDirectory":
        entries = world.entries(path, (".",))
        guard = LinkGuard(world, root)
        if entries:
            guard.real(path)
        kinds: dict[str, EntryKind] = {
            name: kind
            for name, kind in entries.items()
            if kind == "directory" or (kind == "link" and world.kind(path / name) == "directory")
        }
        return cls(world, guard, path, kinds)

    def directory(self, name: str) -> Path:
        path = self.path / name
        if self.kinds[name] == "link":
            self.guard.real(path)
        return path

    def skills(self, names: Collection[str], entry: str, reason: str, warnings: list[str]) -> list[Skill]:
        """The skills of these names, in order of id."""
        found = []
        for name in self.kinds:
            if name in names:
                directory = self.directory(name)
                if spelled := entry_in(self.world, directory, entry):
                    found.append(Skill(name, directory, spelled, reason))
                else:
                    warnings.append(f"{directory} has no {entry}, so it is left out")
        return found

    def others(self, names: Collection[str], source_id: str, reason: str) -> list[Decision]:
        left_out = (name for name in self.kinds if name not in names)
        return [Decision(f"skill:{name}", "skill", source_id, "excluded", reason) for name in left_out]


def entry_in(world: World, directory: Path, entry: str) -> str | None:
    """A skill's main file, in whichever letter case it was saved."""
    if world.kind(directory / entry) == "file":
        return entry
    names = (name for name in world.entries(directory) if name.lower() == entry.lower())
    return next((name for name in names if world.kind(directory / name) == "file"), None)


def read_role_graph(world: World, root: Path) -> RoleGraph | None:
    path = root / POLICY_PATH
    if world.kind(path) == "absent":
        return None
    LinkGuard(world, root).real(path)
    document = read_kdl(world, path)
    return role_graph_from(document) if document else None


def bindings_for(graph: RoleGraph, roster: Roster, role: str) -> list[Bindings]:
    """What `graph` gives the role under any of its names."""
    return [bindings for name, bindings in graph.roles.items() if roster.slug_for(name) == role]


def provider_source(
    world: World,
    source_id: str,
    root: Path,
    roster: Roster,
    role: str,
    warnings: list[str],
    selectors: tuple[Selector, ...] = (),
) -> Source:
    """What the provider at `root` gives the role. `selectors` narrow its ordinary skills."""
    ordinary = SkillDirectory.at(world, root, root / SKILLS_PATH)
    composed = SkillDirectory.at(world, root, root / COMPOSED_PATH)
    graph = read_role_graph(world, root)
    if composed.kinds and not graph:
        raise BadInput(f"{composed.path} needs {root / POLICY_PATH} to say which roles get its skills; add that file")
    if twice := sorted(composed.kinds.keys() & ordinary.kinds.keys()):
        raise BadInput(f"{composed.path / twice[0]} has the id of an ordinary skill; rename one of them")

    selected = select(ordinary.kinds, *selectors)
    patterns = [
        pattern for bindings in (bindings_for(graph, roster, role) if graph else ()) for pattern in bindings.composed
    ]
    bound = {name for pattern in patterns for name in pattern.matches(composed.kinds)}
    for name in sorted(bound):
        _refuse_skill_file(world, composed.directory(name))
    reason = "matches the provider's skill patterns" if any(selectors) else FOR_EVERY_ROLE
    skills = ordinary.skills(selected, "SKILL.md", reason, warnings)
    skills += composed.skills(bound, "COMPOSED.md", f"roles.kdl binds it to {role}", warnings)
    excluded = ordinary.others(selected, source_id, "outside the provider's skill patterns")
    excluded += composed.others(bound, source_id, f"roles.kdl does not bind it to {role}")
    return Source(source_id, root, tuple(skills), excluded=tuple(excluded))


def _refuse_skill_file(world: World, directory: Path) -> None:
    """Refuse a `SKILL.md` in a composed skill: a harness would find it by itself, and give it to every role."""
    pending = [directory]
    while pending:
        here = pending.pop()
        for name, kind in world.entries(here).items():
            if name == "SKILL.md":
                raise BadInput(f"{here / name}: a composed skill may not hold a SKILL.md; rename it COMPOSED.md")
            if kind == "directory":
                pending.append(here / name)
