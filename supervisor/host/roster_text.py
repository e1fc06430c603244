"""The roster as the bare harnesses get it: a list of the roles, and every role's skills."""

from collections.abc import Sequence
from dataclasses import replace

from policies.errors import BadInput, cause_of
from policies.roles.composition import Composition, Source, Tree
from policies.roles.host_config import HostConfig, host_path
from policies.roles.roster import Roster
from policies.world import World
from supervisor.roles.declaration import declared_source
from supervisor.roles.provider_root import SKILLS_PATH, SkillDirectory
from supervisor.roles.skill_selection import select_skills

_OPENING = """# Roles

If you were started in a role, keep it and ignore this list. Otherwise take the role closest to the first real task,
and read its skills before you act. The other roles' skills are not for you."""


def extra_sources(world: World, host: HostConfig, warnings: list[str]) -> list[Source]:
    """`roster_sources`: declaration files and provider roots. One that does not load is left out."""
    sources = []
    for text in host.roster_sources:
        path = host_path(world, text)
        try:
            if world.kind(path) == "directory":
                directory = SkillDirectory.at(world, path, path / SKILLS_PATH)
                skills = directory.skills(directory.kinds, "SKILL.md", "a roster source", warnings)
                sources.append(Source(path.name, path, tuple(skills)))
            elif source := declared_source(world, path):
                sources.append(source)
            else:
                warnings.append(f"roster source {path} is missing, so it is left out")
        except BadInput as error:
            warnings.append(f"a roster source is left out: {cause_of(error)}")
    return sources


def extra_instructions(sources: Sequence[Source]) -> list[str]:
    return list(dict.fromkeys(text.strip("\n") for source in sources for _, text in source.instructions))


def render_roster(
    world: World, roster: Roster, extra: Sequence[Source], warnings: list[str]
) -> tuple[str, dict[str, Tree]]:
    """The text, and each role's own skills by id."""
    unshared = replace(roster, shared=())
    lines = []
    skills: dict[str, Tree] = {}
    for role in roster.roles.values():
        if role.archived:
            continue
        try:
            selected = select_skills(world, unshared, role, Composition(role.slug)).skills
        except BadInput as error:
            warnings.append(f"role {role.slug} is left out: {cause_of(error)}")
            continue
        skills.update((name, each.tree) for name, each in selected.items())
        name = f" ({role.identity.name})" if role.identity and role.identity.name else ""
        lines.append(f"- **{role.slug}**{name}: {role.purpose} Skills: {', '.join(selected)}.")
    if shared := [skill.id for source in extra for skill in source.skills]:
        lines.append(f"- Every role may also use: {', '.join(dict.fromkeys(shared))}.")
    parts = [_OPENING, "\n".join(lines), roster.invariant.strip("\n"), *extra_instructions(extra)]
    return "\n\n".join(filter(None, parts)) + "\n", skills
