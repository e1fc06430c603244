"""`diff`."""

from pathlib import Path

import click

from policies.world import World
from supervisor.output import json_option, print_json, print_lines
from supervisor.roles.inspection import Difference, differences


@click.command()
@click.argument("left", metavar="A", type=click.Path(path_type=Path))
@click.argument("right", metavar="B", type=click.Path(path_type=Path))
@json_option
@click.pass_obj
def command(world: World, left: Path, right: Path, as_json: bool) -> None:
    """\b
    Example:
      acompose diff bundles/0a1b2c3d4e5f6a7b bundles/9f8e7d6c5b4a3921
    """
    found = differences(world, left, right)
    if as_json:
        print_json([each._asdict() for each in found])
    else:
        print_lines(*([_line(each) for each in found] or ["no differences"]))


def _line(difference: Difference) -> str:
    subject, before, after = difference
    if before is None:
        return f"+ {subject}: {after}"
    return f"- {subject}: {before}" if after is None else f"~ {subject}: {before} -> {after}"
