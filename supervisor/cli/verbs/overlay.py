"""`overlay`."""

from pathlib import Path

import click

from policies.world import World
from supervisor.output import json_option, print_json, print_lines
from supervisor.roles.role_catalog import overlay_of
from supervisor.roles.roster import current_roster


@click.command()
@click.option("--role", required=True, metavar="ROLE", help="One from `role list`.")
@click.option("--seat", required=True, metavar="HARNESS", help="One of its seats in `catalog roles`.")
@click.option("--expression", default="available", show_default=True, help="The state to show; it is passed through.")
@click.option("--person-source", type=click.Path(path_type=Path), metavar="DIR", help="Read this person package.")
@json_option
@click.pass_obj
def command(world: World, role: str, seat: str, expression: str, person_source: Path | None, as_json: bool) -> None:
    """\b
    Example:
      acompose overlay --role engineer --seat claude --json
    """
    overlay = overlay_of(current_roster(world, person_source), role, seat, expression)
    if as_json:
        print_json(overlay)
    else:
        print_lines(f"{overlay['annotation']}: {expression}", overlay["purpose"])
