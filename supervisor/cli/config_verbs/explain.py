"""`config explain`."""

import click

from policies.config.explanation import explanation_lines, explanation_record
from policies.world import World
from supervisor.cli.config_verbs._scope import note_near_path, note_trust
from supervisor.config.files import resolved_config
from supervisor.output import json_option, print_json, print_lines


@click.command()
@click.argument("path")
@json_option
@click.pass_obj
def command(world: World, path: str, as_json: bool) -> None:
    """\b
    Examples:
      acompose config explain vcs.branch
      acompose config explain languages.python.items.no-eval
    """
    resolution = resolved_config(world)
    explained = resolution.explain(path)
    if as_json:
        print_json([explanation_record(provenance) for provenance in explained])
    else:
        print_lines(*[line for each in explained for line in explanation_lines(each)] or [f"{path}: (not set)"])
    if not explained:
        note_near_path(resolution, path)
    note_trust(world, path)
