"""Starting a new role."""

import os
import shutil
from pathlib import Path

import yaml

from policies.errors import Failure, UsageError
from policies.formats.frontmatter import join_frontmatter, split_frontmatter
from policies.roles.host_config import load_host_config
from policies.roles.roster import Role, Roster
from policies.roles.roster_entities import is_slug
from policies.world import World, expand
from supervisor.roles.roster import choose_person, load_roster
from supervisor.roles.skill_selection import roster_skills
from supervisor.roles.skill_trees import ENTRY, SkillReader
from supervisor.storage.atomic import make_private_directory, stage_name, write_file

_OPTIONS = """
# The role's instructions go in SKILL.md, beside this file. These keys are optional:
# aliases: [short-name]
# identity: {{name: Wren}}
# personalities: [{personalities}]
# boundaries: [{boundaries}]
# voice: {{summary: leads with the answer, avoid: [simply]}}
# reach: {{workspace: read}}
"""


def scaffold_role(world: World, name: str, purpose: str | None, parent_name: str | None) -> Path:
    """Write a role that launches as it is, into the package that launches read. Returns its directory."""
    if not is_slug(name):
        raise UsageError(f"{name!r} cannot name a role; use a letter, then letters, digits or dashes")
    purpose = " ".join((purpose or "").split())
    if not purpose.isprintable():
        raise UsageError("--purpose holds control characters or is not UTF-8; type it again")
    choice = choose_person(world, load_host_config(world))
    roster = load_roster(world, choice)
    slug = name.lower()
    if slug in roster.built_in:
        raise Failure(f"{slug} is a built-in role; choose another name")
    if slug in roster.roles:
        raise Failure(f"role {slug} already exists; choose another name, and start from it with --derives {slug}")
    parent = roster.role(parent_name) if parent_name else None
    if parent and parent.slug in roster.built_in:
        raise Failure(f"{parent.slug} is a built-in role; derive from one in `agent-compose role list`")
    if parent and parent.derives:
        raise Failure(f"role {parent.slug} itself derives; use --derives {parent.derives}")
    files = _files(world, roster, slug, purpose, parent)

    directory = (choice.source or _own_roster(world)) / "data" / f"role-{slug}"
    stage = directory.with_name(stage_name())
    try:
        for file, text in files.items():
            write_file(stage / file, text)
        os.rename(stage, directory)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
    return directory


def _own_roster(world: World) -> Path:
    if named := world.variable("AGENT_COMPOSE_ROSTER"):
        return expand(world, named, world.cwd)
    root = make_private_directory(world.state) / "roster"
    if not world.entries(root, ignore=(".",)):
        write_file(root / "overlay.yaml", "layers_over: core\n")
    return root


def _files(world: World, roster: Roster, slug: str, purpose: str, parent: Role | None) -> dict[str, str]:
    title = slug.replace("-", " ").title()
    fields = {"role": slug, "purpose": purpose or (parent.purpose if parent else f"Do the work of the {title} role.")}
    body = ""
    if parent:
        fields |= {"derives": parent.slug, "display_name": title}
        _, tree = roster_skills(world, SkillReader(world), roster, parent, ())[0]
        body = split_frontmatter(tree[ENTRY].data.decode())[1]
        body = "" if body.strip() in (parent.briefing, parent.purpose) else body  # those are inherited
    options = _OPTIONS.format(personalities=", ".join(roster.personalities), boundaries=", ".join(roster.boundaries))
    return {
        "role.yaml": yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=120) + options,
        ENTRY: join_frontmatter({"name": f"role-{slug}", "description": fields["purpose"]}, body),
    }
