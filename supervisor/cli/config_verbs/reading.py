"""`config get` and `config explain`."""

import click

from policies.config.explanation import as_text, explanation_lines, explanation_record
from policies.world import World
from supervisor.cli.config_verbs._scope import note_near_path, note_trust
from supervisor.config.files import resolved_config
from supervisor.output import json_option, print_json, print_lines


@click.command()
@click.argument("path", required=False)
@json_option
@click.pass_obj
def get_command(world: World, path: str | None, as_json: bool) -> None:
    """\b
    Examples:
      acompose config get vcs.branch.convention
      acompose config get commands.test.0.run
    """
    resolution = resolved_config(world)
    if path is None:
        if as_json:
            print_json(resolution.data)
        else:
            winners = [each.winner for leaf, each in resolution.leaves.items() if leaf[0] != "consolidated"]
            print_lines(*(f"{'.'.join(w.path)}: {as_text(w.value)}  ({w.layer.scope})" for w in winners))
        return
    keys, value = resolution.find(path) or ((), None)
    provenance = resolution.leaf_over(keys)
    scope = provenance.winner.layer.scope if provenance else None
    if as_json:
        print_json({"path": path, "value": value, "scope": scope})
    else:
        shown = (as_text(value) if keys else "(not set)") + (f"  ({scope})" if scope else "")
        print_lines(*f"{path}: {shown}".split("\n"))
    if not keys:
        note_near_path(resolution, path)
    note_trust(world, path)


@click.command()
@click.argument("path")
@json_option
@click.pass_obj
def explain_command(world: World, path: str, as_json: bool) -> None:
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
