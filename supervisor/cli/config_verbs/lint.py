"""`config lint`."""

import sys

import click

from policies.config.findings import near_misses
from policies.world import World
from supervisor.cli.output import json_option, print_json, print_lines
from supervisor.config.files import config_files
from supervisor.config.reach_check import sandbox_mistakes


@click.command()
@json_option
@click.pass_obj
def command(world: World, as_json: bool) -> None:
    """Check each file, flag keys that look mistyped, and compare the index with the disk. Exits 1 on any problem.

    \b
    Example:
      acompose config lint
    """
    found = config_files(world)
    problems = found.problems()
    problems += [f"{file.path}: {miss}" for file in found.files if file.layer for miss in near_misses(file.layer)]
    problems += [line for file in found.files if file.layer for line in sandbox_mistakes(file.layer, file.path)]
    workspace = found.of("workspace")
    if workspace.layer and "consolidated" in workspace.layer.values and not found.problems():
        from supervisor.index.consolidation import consolidate, drift

        changes = drift(workspace.layer.values["consolidated"], consolidate(world, found).index)
        problems += [f"{workspace.path}: {change}; run agent-compose config build" for change in changes]
    checked = [file.path for file in found.files if file.present]
    if as_json:
        print_json({"files": checked, "problems": problems})
    else:
        print_lines(*problems or [f"No problems in {len(checked)} file{'s' * (len(checked) != 1)}"])
    sys.exit(1 if problems else 0)
