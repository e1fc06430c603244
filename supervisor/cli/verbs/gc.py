"""`gc`."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from policies.audit import timestamp_of
from policies.errors import UsageError
from policies.world import World, abbreviate, workspace_of
from supervisor.audit.wording import duration, size
from supervisor.checkpoints import retention
from supervisor.output import json_option, print_json, print_lines, print_table
from supervisor.planner.collection import checkpoint_budget_from, collect, drop_layer
from supervisor.planner.layer_collection import DEFAULT_BUDGET, LayerTotals, budget_from, measure, total
from supervisor.sandbox.saved_files import KEPT_DAYS


@click.command()
@click.option("--dry-run", is_flag=True, help="List what would go and remove nothing.")
@click.option(
    "--budget", metavar="SIZE", help=f"For all layers. Default: AGENT_COMPOSE_LAYER_BUDGET or {DEFAULT_BUDGET}."
)
@click.option(
    "--checkpoint-budget",
    metavar="SIZE",
    help=f"For all checkpoints. Default: AGENT_COMPOSE_CHECKPOINT_BUDGET or {retention.DEFAULT_BUDGET}.",
)
@click.option("--drop-layer", "drops", is_flag=True, help="Only remove this repository's layer, all of it.")
@click.option(
    "--keep-audit-days", type=click.IntRange(1, 36_500), help="Also remove older audit logs and seats' records."
)
@json_option
@click.pass_obj
def gc_command(
    world: World,
    dry_run: bool,
    budget: str | None,
    checkpoint_budget: str | None,
    drops: bool,
    keep_audit_days: int | None,
    as_json: bool,
) -> None:
    """What a projection or a live seat uses stays, and so does conversation history.

    \b
    Examples:
      acompose gc --dry-run
      acompose gc --budget 2G
      acompose gc --drop-layer
    """
    if drops and (budget is not None or checkpoint_budget is not None or keep_audit_days):
        raise UsageError("--drop-layer removes nothing else; run it by itself")
    limit, checkpoint_limit = budget_from(world, budget), checkpoint_budget_from(world, checkpoint_budget)
    if drops:
        removed, rescued, totals, checkpoints = drop_layer(world, workspace_of(world), dry_run)
    else:
        removed, rescued, totals, checkpoints = collect(
            world, dry_run=dry_run, audit_days=keep_audit_days, budget=limit, checkpoint_budget=checkpoint_limit
        )
    conversations = world.state / "conversations"
    talk_bytes = measure([conversations]).size if totals and any(conversations.glob("*")) else 0
    if as_json:
        sizes = _as_data(totals, limit) if totals else {}
        if totals:
            held = [
                {"path": each.path, "workspace": each.workspace, "seats": each.seats, "bytes": each.size}
                for each in checkpoints
            ]
            sizes |= {
                "checkpoints": held,
                "checkpoint_budget_bytes": checkpoint_limit,
                "conversations_bytes": talk_bytes,
            }
        print_json({"removed": removed, "dry_run": dry_run, "rescued": rescued, **sizes})
        return
    verb = "would remove" if dry_run else "removed"
    print_lines(*[f"{verb} {abbreviate(world, path)}" for path in removed] or ["nothing to remove"])
    for path in rescued:
        print_lines(f"the layer's plain files are in {abbreviate(world, path)}, for {KEPT_DAYS} days")
    if totals and (totals.layers or totals.saved):
        _print_sizes(world, totals, limit)
    if checkpoints:
        _print_checkpoints(world, checkpoints, checkpoint_limit)
    if talk_bytes:
        print_lines(
            "", f"Conversations: {size(talk_bytes)} in {abbreviate(world, conversations)}, which gc never trims"
        )


def _print_checkpoints(world: World, held: tuple[retention.Holding, ...], budget: int) -> None:
    print_lines("")
    rows = [(abbreviate(world, Path(each.workspace)), size(each.size), each.seats) for each in held]
    print_table(("CHECKPOINTS", "SIZE", "SEATS"), rows)
    whole = sum(each.size for each in held)
    excess = "; the rest can go when its seats have ended" if whole > budget else ""
    print_lines(f"In all: {size(whole)}, of a budget of {size(budget)}{excess}")


def _as_data(totals: LayerTotals, budget: int) -> dict[str, Any]:
    layers = [
        {
            "path": layer.path,
            "repository": layer.repository or None,
            "server": layer.server or None,
            "bytes": layer.size,
            "saved_bytes": layer.saved.size,
            "last_used": timestamp_of(datetime.fromtimestamp(layer.last_used, UTC)),
            "in_use": layer.is_in_use,
        }
        for layer in totals.layers
    ]
    saved = [{"path": usage.paths[0], "bytes": usage.size} for usage in totals.saved]
    return {"layers": layers, "saved": saved, "total_bytes": totals.size, "budget_bytes": budget}


def _print_sizes(world: World, totals: LayerTotals, budget: int) -> None:
    rows = [
        (
            abbreviate(world, Path(layer.repository or layer.path))
            + f" (MCP server {layer.server})" * bool(layer.server),
            size(layer.size),
            size(layer.saved.size),
            "in use" if layer.is_in_use else f"{duration(max(0, time.time() - layer.last_used))} ago",
        )
        for layer in totals.layers
    ]
    print_lines("")
    print_table(("LAYER", "SIZE", "PLAIN FILES", "LAST USED"), rows)
    if totals.saved:
        print_lines(
            f"Saved files of ended seats: {size(total(totals.saved))} in {abbreviate(world, world.state)}/seats"
        )
    excess = "; the rest can go when its seats have ended" if totals.size > budget else ""
    print_lines(f"In all: {size(totals.size)}, of a budget of {size(budget)}{excess}")
