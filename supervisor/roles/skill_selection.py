"""Which skills a role gets, from the roster and from each source, and why."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from policies.errors import BadInput
from policies.formats.frontmatter import join_frontmatter
from policies.roles.composition import Composition, Content, Decision, Skill, Source, Tree
from policies.roles.roster import Role, Roster
from policies.world import World
from supervisor.roles.projection_records import written_beneath
from supervisor.roles.skill_trees import ENTRY, TRANSIENT_NAMES, SkillReader


class Selected(NamedTuple):
    source: str
    tree: Tree
    place: Path


@dataclass
class SkillSelection:
    skills: dict[str, Selected] = field(default_factory=dict)
    decisions: list[Decision] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def offer(self, skill_id: str, candidate: Selected, reason: str, yields: bool = False) -> None:
        subject = f"skill:{skill_id}"
        first = self.skills.setdefault(skill_id, candidate)
        if first is candidate:
            self.decisions.append(Decision(subject, "skill", candidate.source, "selected", reason))
        elif first.tree == candidate.tree or yields:
            why = f"identical to the one from {first.source}" if not yields else f"gives way to {first.source}"
            self.decisions.append(Decision(subject, "skill", candidate.source, "shadowed", why))
        else:
            raise BadInput(f"{candidate.place}: skill {skill_id!r} differs from {first.place}; rename or remove one")


def select_skills(world: World, roster: Roster, role: Role, composition: Composition) -> SkillSelection:
    reader = SkillReader(world)
    selection = SkillSelection(warnings=reader.warnings)
    for skill, tree in roster_skills(world, reader, roster, role, composition.boundary_omit):
        selection.offer(skill.id, Selected(roster.source, tree, skill.directory), skill.reason)
    for source in sorted((*composition.sources, *roster.shared), key=lambda each: each.yields):
        for skill in _own_skills(world, source):
            candidate = Selected(source.id, reader.read(skill, source.root), skill.directory)
            selection.offer(skill.id, candidate, skill.reason, source.yields)
        selection.decisions += source.excluded
    for skill_id in sorted(roster.skill_ids - set(roster.skill_ids_of(role)) - selection.skills.keys()):
        selection.decisions.append(Decision(f"skill:{skill_id}", "skill", roster.source, "excluded", "of another role"))
    for name in composition.boundary_omit:
        subject = f"skill:{roster.boundaries[name.lower()].skill_id}"
        selection.decisions.append(Decision(subject, "skill", roster.source, "excluded", "the request omits it"))
    return selection


def _own_skills(world: World, source: Source) -> list[Skill]:
    """A source's skills, less those that we projected there, which would carry one role's skills into the next."""
    projected = written_beneath(world, source.root) if source.skills else set()
    return [skill for skill in source.skills if not projected or f"{skill.directory}/{ENTRY}" not in projected]


def roster_skills(
    world: World, reader: SkillReader, roster: Roster, role: Role, omit: tuple[str, ...]
) -> list[tuple[Skill, Tree]]:
    found = []
    for entity in roster.entities_of(role, omit):
        origin = roster.origin(entity)
        reason = "the role's own skill" if entity is role else f"a {entity.kind} of {role.slug}"
        places = [*filter(None, [origin.directory]), origin.root / "definitions/skills" / entity.skill_id]
        if skill := _first_skill(world, entity.skill_id, places, reason, omit=(origin.file.name, "skills")):
            found.append((skill, reader.read(skill, origin.link_root)))
        elif entity.skill:
            raise BadInput(f"{origin.file}: skill: no {places[0] / ENTRY}; add that file or remove the key")
        elif entity is role:
            fields = {"name": role.skill_id, "description": role.purpose}
            text = join_frontmatter(fields, f"{role.briefing or role.purpose}\n")
            found.append((Skill(role.skill_id, origin.file, reason=reason), {ENTRY: Content(text.encode())}))
    lineage = [roster.origin(each) for each in (role, roster.roles.get(role.derives or "")) if each]
    for method in dict.fromkeys(role.methods):
        for origin in lineage:
            places = [origin.directory / "skills" / method] if origin.directory else []
            places.append(origin.root / "definitions/skills" / method)
            if skill := _first_skill(world, method, places, f"a method of {role.slug}"):
                found.append((skill, reader.read(skill, origin.link_root)))
                break
        else:
            raise BadInput(f"{lineage[0].file}: methods: no {places[0] / ENTRY}; add that file or remove {method!r}")
    return found


def _first_skill(world: World, name: str, places: list[Path], reason: str, omit: tuple[str, ...] = ()) -> Skill | None:
    for place in places:
        for entry in world.entries(place, TRANSIENT_NAMES):
            if entry.lower() == ENTRY.lower():
                return Skill(name, place, entry, reason, omit)
    return None
