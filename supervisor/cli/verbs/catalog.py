"""`catalog roles`."""

from pathlib import Path

import click

from policies.world import World
from supervisor.output import json_option, print_json, print_table
from supervisor.roles.role_catalog import catalog_of, seats_of
from supervisor.roles.roster import current_roster


@click.group()
def command() -> None:
    """\b
    Example:
      acompose catalog roles --json
    """


@command.command()
@click.option("--person-source", type=click.Path(path_type=Path), metavar="DIR", help="Read this person package.")
@json_option
@click.pass_obj
def roles(world: World, person_source: Path | None, as_json: bool) -> None:
    """List the roles with their seats.

    \b
    Example:
      acompose catalog roles --person-source ./crew --json
    """
    roster = current_roster(world, person_source)
    if as_json:
        print_json(catalog_of(roster))
        return
    rows = (
        (role.slug, role.title, ", ".join(seat["key"] for seat in seats_of(role))) for role in roster.roles.values()
    )
    print_table(("ROLE", "NAME", "SEATS"), rows)
