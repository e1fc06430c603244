"""`gc`."""

import click

from policies.world import World, abbreviate
from supervisor.output import json_option, print_json, print_lines
from supervisor.planner.collection import collect


@click.command()
@click.option("--dry-run", is_flag=True, help="List what would go and remove nothing.")
@click.option("--keep-audit-days", type=click.IntRange(1, 36_500), help="Also remove older audit logs.")
@json_option
@click.pass_obj
def gc_command(world: World, dry_run: bool, keep_audit_days: int | None, as_json: bool) -> None:
    """What a projection or a live seat uses stays, and so does conversation history.

    \b
    Example:
      acompose gc --dry-run
    """
    removed = collect(world, dry_run=dry_run, audit_days=keep_audit_days)
    if as_json:
        print_json({"removed": removed, "dry_run": dry_run})
    else:
        verb = "would remove" if dry_run else "removed"
        print_lines(*[f"{verb} {abbreviate(world, path)}" for path in removed] or ["nothing to remove"])
