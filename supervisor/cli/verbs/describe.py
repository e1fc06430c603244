"""`describe`."""

from pathlib import Path

import click

from policies.world import World
from supervisor.output import json_option, print_json, print_lines
from supervisor.roles.inspection import decision_tree, decisions_of


@click.command()
@click.argument("directory", metavar="BUNDLE", type=click.Path(path_type=Path))
@click.option("--why", metavar="SUBJECT", help="Show only what became of this item, such as skill:lint.")
@click.option("--all", "everything", is_flag=True, help="List every exclusion.")
@json_option
@click.pass_obj
def command(world: World, directory: Path, why: str | None, everything: bool, as_json: bool) -> None:
    """\b
    Example:
      acompose describe "$AGENT_COMPOSE_SESSION_BUNDLE" --why skill:lint
    """
    decisions = decisions_of(world, directory, why)
    if as_json:
        print_json(list(map(vars, decisions)))
    else:
        print_lines(*decision_tree(decisions, everything or why is not None))
