"""`ps`. Each form loads only what it needs."""

import os
import shutil
import sys

import click

from policies.errors import Failure, UsageError
from policies.world import World, workspace_of
from supervisor.base.environment import KEEPER
from supervisor.base.record_lookup import all_records, find_record
from supervisor.cli.seat_listing import all_rows, details_of, record_data, table_of
from supervisor.output import json_option, print_json, print_lines


@click.command()
@click.argument("seat", required=False)
@click.option("-a", "--all", "everything", is_flag=True, help="Also those that have ended, oldest first.")
@click.option("-w", "--watch", is_flag=True, help="Show a live board, with keys to attach, answer, stop and land.")
@json_option
@click.pass_obj
def ps_command(world: World, seat: str | None, everything: bool, watch: bool, as_json: bool) -> None:
    """With SEAT, a child's name or the start of a launch id, show that seat's whole record and its report.

    CPU and memory are those of the harness and every process beneath it.

    \b
    Examples:
      acompose ps --all
      acompose ps --watch
      acompose ps issue-42 --json
    """
    if seat is not None and (everything or watch):
        raise UsageError("give SEAT alone, or --all or --watch without it")
    if seat is None and not (everything or watch):
        from supervisor.cli.running_listing import print_running

        print_running(world, as_json)
    elif world.variable(KEEPER):
        raise Failure("a sandboxed seat cannot read seats' records; acompose wait and logs tell of its own children")
    elif seat is not None:
        _print_one(world, seat, as_json)
    elif watch:
        _watch(world, everything, as_json)
    elif as_json:
        print_json([record_data(record) for record in all_records(str(world.state))])
    elif rows := all_rows(world):
        click.echo(table_of(rows, shutil.get_terminal_size().columns if sys.stdout.isatty() else None))
    else:
        print_lines("no seat has run")


def _print_one(world: World, seat: str, as_json: bool) -> None:
    from supervisor.sandbox.real_paths import RealPaths
    from supervisor.sandbox.resolution import repository_of

    real = RealPaths(world)
    record = find_record(str(world.state), seat, str(repository_of(world, real, real.of(workspace_of(world)))))
    if as_json:
        print_json(record_data(record))
    else:
        print_lines(*details_of(world, record))


def _watch(world: World, everything: bool, as_json: bool) -> None:
    from supervisor.cli.record_feed import RecordFeed, print_changes

    feed = RecordFeed(str(world.state), everything)
    if as_json:
        return print_changes(feed)
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError("--watch needs a terminal; add --json to get each change as a line")
    from supervisor.cli.board import Board

    return Board(world, feed).run()
