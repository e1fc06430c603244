"""`role list`, `role show` and `role new`."""

import click

from policies.roles.roster import Role
from policies.world import World, abbreviate
from supervisor.output import json_option, print_json, print_lines, print_table
from supervisor.roles.card import boundary_row, identity_card
from supervisor.roles.role_catalog import catalog_item
from supervisor.roles.role_scaffold import scaffold_role
from supervisor.roles.roster import current_roster
from supervisor.roles.skill_selection import roster_skills
from supervisor.roles.skill_trees import SkillReader


@click.group()
def role_command() -> None:
    """\b
    Examples:
      acompose role list
      acompose role new tester --purpose "Break things before users do."
    """


@role_command.command("list")
@json_option
@click.pass_obj
def list_roles(world: World, as_json: bool) -> None:
    """List the roles.

    \b
    Example:
      acompose role list --json
    """
    roster = current_roster(world)
    if as_json:
        print_json([catalog_item(roster, role) for role in roster.roles.values()])
    else:
        print_table(("ROLE", "PURPOSE"), ((role.slug, _summary(role)) for role in roster.roles.values()))


@role_command.command()
@click.argument("name")
@json_option
@click.pass_obj
def show(world: World, name: str, as_json: bool) -> None:
    """Show a role's skills and reach, and where it is defined.

    \b
    Example:
      acompose role show reviewer
    """
    roster = current_roster(world)
    role = roster.role(name)
    identity = roster.identity_of(role)
    own = (skill.id for skill, _ in roster_skills(world, SkillReader(world), roster, role, ()))
    skills = list(dict.fromkeys([*own, *(skill.id for source in roster.shared for skill in source.skills)]))
    reach = role.reach.model_dump(mode="json", exclude_defaults=True) if role.reach else {}
    file = roster.origin(role).file
    if as_json:
        details = {"skills": skills, "boundaries": identity.boundaries, "model_tier": role.model_tier, "reach": reach}
        print_json({**catalog_item(roster, role), **details, "file": file})
        return
    rows = [
        boundary_row(roster.duties_of(role)),
        ("skills", ", ".join(skills)),
        ("reach", _flat(reach)),
        ("aliases", ", ".join(role.aliases)),
        ("tiers", ", ".join(role.model_tier)),
        ("archived", "yes" if role.archived else ""),
        ("defined in", abbreviate(world, file)),
    ]
    print_lines(*identity_card(identity, "", rows, "none").splitlines())


@role_command.command()
@click.argument("name")
@click.option("--purpose", metavar="TEXT", help="What the role is for, in one sentence.")
@click.option("--derives", metavar="ROLE", help="Start from this role.")
@click.pass_obj
def new(world: World, name: str, purpose: str | None, derives: str | None) -> None:
    """Create a role that launches at once.

    \b
    Example:
      acompose role new auditor --derives reviewer --purpose "Find security faults."
    """
    directory = abbreviate(world, scaffold_role(world, name, purpose, derives))
    print_lines(
        f"Created role {name.lower()}.",
        f"  instructions  {directory}/SKILL.md",
        f"  settings      {directory}/role.yaml",
        f"  launch        acompose {name.lower()} HARNESS",
    )


def _summary(role: Role) -> str:
    notes = ("read-only workspace",) if role.reach and role.reach.workspace == "read" else ()
    return role.purpose + "".join(f" ({note})" for note in (("archived",) if role.archived else notes))


def _flat(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_flat(inner)}" for key, inner in value.items())
    return ", ".join(value) or "nothing" if isinstance(value, list) else str(value)
