"""`catalog` and `overlay`: the roster, for terminals and other tools."""

from pathlib import Path

import click

from policies.world import World
from supervisor.output import json_option, print_json, print_lines, print_table
from supervisor.roles.role_catalog import catalog_of, overlay_of, seats_of
from supervisor.roles.roster import current_roster


@click.group()
def catalog_command() -> None:
    """\b
    Example:
      acompose catalog roles --json
    """


@catalog_command.command()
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


@click.command()
@click.option("--role", required=True, metavar="ROLE", help="One from `role list`.")
@click.option("--seat", required=True, metavar="HARNESS", help="One of its seats in `catalog roles`.")
@click.option("--expression", default="available", show_default=True, help="The state to show; it is passed through.")
@click.option("--person-source", type=click.Path(path_type=Path), metavar="DIR", help="Read this person package.")
@json_option
@click.pass_obj
def overlay_command(
    world: World, role: str, seat: str, expression: str, person_source: Path | None, as_json: bool
) -> None:
    """\b
    Example:
      acompose overlay --role engineer --seat claude --json
    """
    overlay = overlay_of(current_roster(world, person_source), role, seat, expression)
    if as_json:
        print_json(overlay)
    else:
        print_lines(f"{overlay['annotation']}: {expression}", overlay["purpose"])
