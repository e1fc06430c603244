"""`worktree`."""

import contextlib
import sys
from typing import TYPE_CHECKING, Any

import click

from policies.errors import Failure
from supervisor.base.environment import KEEPER
from supervisor.base.record_lookup import all_records
from supervisor.base.terminal import printable, say
from supervisor.cli.verbs.dispatch import naming_options
from supervisor.dispatch.claims import claimed, is_claimed
from supervisor.dispatch.control import latest_attempts
from supervisor.dispatch.preparation import prepare
from supervisor.dispatch.removal import carry_commits_out, our_worktrees, remove, work_seen_in
from supervisor.dispatch.repository import repository_of
from supervisor.dispatch.worktree_plan import Naming, plan_worktree
from supervisor.output import json_option, print_json, print_lines, print_table
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.seat_record import SeatRecord


@click.group()
def worktree_command() -> None:
    """\b
    Examples:
      acompose worktree create fix-login
      acompose worktree remove fix-login
    """


@worktree_command.command()
@click.argument("name")
@naming_options
@json_option
@click.pass_obj
def create(world: Recorder, /, name: str, as_json: bool, **naming: Any) -> None:
    """Make a worktree beside the checkout and print its path.

    It is seeded and set up. Running it again retries a failed set-up.

    \b
    Example:
      cd "$(acompose worktree create fix-login --type fix)"
    """
    _require_no_sandbox(world)
    plan = plan_worktree(world, name, Naming(**naming))
    with claimed(plan.path):
        prepare(world, plan)
    if as_json:
        print_json({"name": name, "path": plan.path, "branch": plan.branch})
    else:
        print_lines(str(plan.path))


@worktree_command.command("list")
@json_option
@click.pass_obj
def list_worktrees(world: Recorder, as_json: bool) -> None:
    """List the worktrees made here, and the work that each holds.

    \b
    Example:
      acompose worktree list --json
    """
    repository = repository_of(world)
    rows, children = [], _children_by_worktree(world)
    for worktree, record in our_worktrees(world, repository):
        try:
            carry_commits_out(world, worktree)
        except Failure as error:
            say(f"warning: {error}")
        work = work_seen_in(world, repository, worktree, record)
        idle = "ready" if record.setup == "done" else f"setup-{record.setup}"
        state = "missing" if not worktree.path.is_dir() else "running" if is_claimed(worktree.path) else idle
        seat = children.get(str(worktree.path))
        # An earlier worktree may have had the same path.
        is_its_own = seat and (seat["ended"] or float("inf")) >= (worktree.gitdir / "gitdir").stat().st_mtime
        child = seat["state"] if seat and is_its_own else None
        rows.append((record.name, record.branch, state, child, len(work.uncommitted), work.unmerged, worktree.path))
    keys = ("name", "branch", "state", "child", "uncommitted", "unmerged", "path")
    if as_json:
        print_json([dict(zip(keys, row, strict=True)) for row in rows])
    elif rows:
        print_table([key.upper() for key in keys], [["-" if cell is None else cell for cell in row] for row in rows])
    else:
        print_lines("No worktrees; make one with: acompose worktree create NAME")


def _children_by_worktree(world: Recorder) -> "dict[str | None, SeatRecord]":
    """The latest seat in each. A sandboxed seat cannot read the records."""
    with contextlib.suppress(OSError):
        return {each["workspace"]: each for each in all_records(str(world.state))}
    return {}


@worktree_command.command("remove")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option("--force", is_flag=True, help="Remove it whatever it holds, after a checkpoint that `undo` restores.")
@click.option("--keep-branch", is_flag=True, help="Leave the branch, so that its commits need not be merged.")
@click.pass_obj
def remove_worktree(world: Recorder, names: tuple[str, ...], force: bool, keep_branch: bool) -> None:
    """Remove worktrees and their branches.

    One that holds uncommitted or unmerged work is kept. Ignored files are saved in a checkpoint first. The name of a
    task with several attempts means all of them.

    \b
    Example:
      acompose worktree remove fix-login
    """
    _require_no_sandbox(world)
    failures = 0
    for name in [each for typed in names for each in _meant_by(world, typed)]:
        try:
            print_lines(remove(world, name, keep_branch=keep_branch, force=force, confirm=_confirm))
        except Failure as error:  # the others still go
            say(str(error))
            failures += 1
    if failures:
        sys.exit(1)


def _meant_by(world: Recorder, name: str) -> list[str]:
    """A task's name means its attempts, unless a worktree has that very name."""
    there = {str(worktree.path): record.name for worktree, record in our_worktrees(world, repository_of(world))}
    attempts = [] if name in there.values() else latest_attempts(world, name)
    return [there[child["worktree"]] for child in attempts if child["worktree"] in there] or [name]


def _confirm(question: str) -> bool:
    return not (sys.stdin.isatty() and sys.stdout.isatty()) or click.confirm(printable(question))


def _require_no_sandbox(world: Recorder) -> None:
    if world.variable(KEEPER):
        raise Failure(
            "a sandboxed seat cannot write beside its workspace; run this outside it, or use agent-compose dispatch"
        )
