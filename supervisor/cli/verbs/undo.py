"""`undo`."""

import os
import shlex
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from policies.errors import Failure, UsageError, cause_of
from policies.world import World
from supervisor.base.locks import Lock
from supervisor.base.safe_paths import is_within
from supervisor.base.terminal import say
from supervisor.checkpoints import history
from supervisor.checkpoints.git_view import Git
from supervisor.checkpoints.history import History
from supervisor.checkpoints.notices import notice_path, withdraw_notice
from supervisor.checkpoints.repository_review import LATER, NOT_ASKED, OTHER_WORKTREE, SHARED, UNNEEDED
from supervisor.checkpoints.restoration import restore
from supervisor.checkpoints.review import NOT_KEPT, UNAPPROVED, Change, Review
from supervisor.checkpoints.store import NOTE, Store, is_kept
from supervisor.checkpoints.summary import written_in_left_out
from supervisor.checkpoints.taking import scan
from supervisor.checkpoints.timeline import Timeline
from supervisor.cli import change_wording as words
from supervisor.cli import checkpoint_seats as seats
from supervisor.cli.checkpoint_listing import list_checkpoints
from supervisor.output import json_option, print_json, print_lines
from supervisor.sandbox.git_store.withdrawal import Reinstatement, Withdrawal

if TYPE_CHECKING:
    from supervisor.checkpoints.history import Checkpoint

_ACTIONS = {"added": "remove", "deleted": "bring back", "modified": "restore"}
_REMEDIES = {
    LATER: "changed after the seat ended (--all, --ref or a path takes it back too)",
    SHARED: "another worktree may have done (--all or --ref takes it back too)",
    OTHER_WORKTREE: "is in another worktree (--all or a path takes it back too)",
    UNAPPROVED: "had a hook or git setting that you have not approved (its own path takes it back too)",
    NOT_KEPT: "no checkpoint has",
}
_MAX_LEFT = 20
_MAX_STAYING = 5


class _TrustChanges(NamedTuple):
    """What an undo changes among the hooks and settings that wait in `trust`, which no checkpoint has."""

    going: Withdrawal
    returning: Reinstatement

    @property
    def has_work(self) -> bool:
        return bool(self.going.names or self.returning.names)


class _WithPaths(click.Command):
    """What follows `--` are paths, so that SEAT can be left out before it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["paths"] = args[end + 1 :]
        if end == len(args) - 1 and not ctx.resilient_parsing:
            raise UsageError("no path follows --; name one, or leave -- out to restore everything")
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PATH...]"]


@click.command(cls=_WithPaths)
@click.argument("name", metavar="[SEAT]", required=False)
@click.option("--to", metavar="CHECKPOINT", default="launch", help="Its number in --list. Default: launch.")
@click.option("--all", "everything", is_flag=True, help="Also take back what you or other worktrees changed since.")
@click.option("--ref", "refs", metavar="NAME", multiple=True, help="Also take back this branch or tag.")
@click.option("--list", "lists", is_flag=True, help="Only list the checkpoints, and what they leave out.")
@click.option("--dry-run", is_flag=True, help="Only show what it would do.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@json_option
@click.pass_context
def undo_command(
    context: click.Context,
    name: str | None,
    to: str,
    everything: bool,
    refs: tuple[str, ...],
    lists: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """It shows what it will do, asks, and takes a checkpoint first, so an undo can be undone. Alone, --json only shows.

    SEAT is the start of a launch id, or a child's name. Without it, the latest seat of this workspace is meant.

    \b
    Examples:
      acompose undo
      acompose undo -- src/app.py .env
      acompose undo --list
      acompose undo 3f2a --to 2 --yes
    """
    world = context.obj
    if lists:
        return list_checkpoints(world, name, as_json)
    seat, beside = seats.choose(world, name)
    target = seats.checkpoint_named(seat, to)
    with Store(seat.plan["store"]) as store, Git(world.env, seat.plan["workspace"]) as git:

        def review_of(now: str) -> Review:
            timeline = Timeline(store, History(seat.path), target, now)
            paths = [_path(world, timeline, each) for each in context.meta["paths"]]
            if seat.plan["git"] and f"{seat.plan['workspace']}/.git" in paths:  # in a linked worktree, only a pointer
                paths.append(seat.plan["git"])
            return Review(git, timeline, paths=paths, everything=everything, refs=refs)

        review = review_of(_scan(store, seat))
        _check_refs(review, refs)
        staying = {
            path: why for each in written_in_left_out(review, seat).values() for path, why in each.runs_later.items()
        }
        waiting = _waiting(world, seat, target, review)
        if not as_json:
            _print_plan(world, seat, target, review, staying, waiting)
        say(*(f"warning: {line}" for line in words.warnings_of(review, list(map(seats.short, beside)))))
        saved, moved = None, list[str]()
        if (review.has_work or waiting.has_work) and not dry_run and (yes or (not as_json and _agrees())):
            with Lock(f"{store.path}/seats", is_directory=True):  # one undo at a time
                now = _scan(store, seat)
                if (
                    now != review.timeline.new.listing
                    and _work_of(review) != _work_of(review := review_of(now))
                    and not yes
                ):
                    raise Failure("nothing was undone, since the workspace changed while you were asked; run it again")
                saved, moved = _carry_out(store, seat, review, waiting)
            if not (staying or context.meta["paths"]):
                withdraw_notice(notice_path(str(world.state), seat.plan["workspace"]), seats.short(seat))
        if as_json:
            done = {
                "done": saved is not None,
                "saved_as": saved,
                "moved_aside": moved,
                "still_runs_later": sorted(staying),
                "withdrawn": waiting.going.names,
                "waits_again": waiting.returning.names,
            }
            print_json({**seats.seat_data(seat), "to": seats.checkpoint_data(target), **_as_data(review), **done})
        elif saved is not None:
            print_lines("", *(f"{words.shown(review, path)} was in the way and in no checkpoint" for path in moved))
            again = [
                seats.short(seat),
                "--to",
                str(saved),
                *["--all"] * everything,
                *(f"--ref={each}" for each in refs),
            ]
            print_lines(f"Done. To take this back: acompose undo {shlex.join(again)}")
    return None


def _waiting(world: World, seat: History, target: "Checkpoint", review: Review) -> _TrustChanges:
    """When a seat made each of them is not known, so only an undo to its launch withdraws them."""
    left = seats.set_aside_by(world, seat) if target["kind"] == "launch" else []
    going = Withdrawal(str(world.state), [name for name in left if review.asks_for(name)])
    return _TrustChanges(
        going, Reinstatement(str(world.state), f"{seat.launch_id}-{target['number']}", review.asks_for)
    )


def _scan(store: Store, seat: History) -> str:
    try:
        return scan(store, seat.plan, "before undo")[0]
    except OSError as error:
        raise _unsaved(error) from None


def _unsaved(error: OSError) -> Failure:
    return Failure(f"nothing was undone, since the present state cannot be saved ({cause_of(error)}); fix that first")


def _work_of(review: Review) -> object:
    files = {each.path for each in review.changes if not (each.left or each.is_routine)}
    return files, [ref for each in review.repositories for ref in each.refs if not ref.left]


def _agrees() -> bool:
    if not sys.stdin.isatty():
        raise Failure("nothing was undone, as there is no terminal to ask on; review the above, then pass --yes")
    if not click.confirm("\nGo on?"):
        raise Failure("nothing was undone")
    return True


def _carry_out(store: Store, seat: History, review: Review, waiting: _TrustChanges) -> tuple[int, list[str]]:
    """Returns the number of the checkpoint that it took first, and what was moved aside."""
    try:
        store.flush()
        history.append(seat.path, "before undo", review.timeline.new.listing, durable=True)
    except OSError as error:
        raise _unsaved(error) from None
    saved = seats.checkpoint_named(History(seat.path), "before undo")["number"]
    try:
        waiting.going.carry_out(f"{seat.launch_id}-{saved}")
        moved = restore(store, review)
        waiting.returning.carry_out()
        history.append(seat.path, "after undo", scan(store, seat.plan, "after undo")[0])
    except (OSError, Failure) as error:
        remedy = f"nothing is lost: run it again to finish, or go back with --to {saved}"
        raise Failure(f"the undo stopped partway ({cause_of(error)}); {remedy}") from None
    return saved, moved


def _path(world: World, timeline: Timeline, typed: str) -> str:
    """From outside the workspace, a relative path starts at its top."""
    workspace = timeline.plan["workspace"]
    starts = [str(world.cwd)] + [workspace] * (not is_within(str(world.cwd), workspace))
    for whole in (os.path.normpath(os.path.join(start, typed)) for start in starts if typed):
        # The last name may be a link that a seat made, and is then the very thing to restore.
        for path in (whole, os.path.join(os.path.realpath(os.path.dirname(whole)), os.path.basename(whole))):
            if timeline.old.at(path) or timeline.new.at(path):
                return path
    raise Failure(f"{typed!r} is in neither the checkpoint nor the workspace; --list shows what checkpoints leave out")


def _check_refs(review: Review, names: tuple[str, ...]) -> None:
    for name in names:
        if not any(ref.is_named(name) for each in review.repositories for ref in each.refs):
            raise UsageError(f"no ref {name!r} differs from the checkpoint; acompose changes lists those that do")


def _print_plan(
    world: World, seat: History, target: "Checkpoint", review: Review, staying: dict[str, str], waiting: _TrustChanges
) -> None:
    print_lines(seats.title(world, seat))
    print_lines(f"Back to checkpoint {target['number']} ({target['kind']}, {seats.ago(target)})")
    doing = [each for each in review.changes if not each.left]
    rows = [
        (_ACTIONS[each.verb], words.shown(review, each.path, each.is_directory), _remark(each, count))
        for each, count in words.folded([each for each in doing if not each.is_routine])
    ]
    rows += _ref_rows(review, "")
    lasting = {each.path for each in review.repositories}  # one that comes or goes whole has a row of its own
    if routine := sum(each.is_routine and not each.is_directory for each in doing if each.git in lasting):
        rows.append(("restore", "git's refs, logs and objects", words.counted(routine, "file")))
    rows += [("withdraw", words.shown_waiting(review, name), "waits for trust") for name in waiting.going.names]
    rows += [("bring back", words.shown_waiting(review, name), "to wait for trust") for name in waiting.returning.names]
    words.print_section("It will", rows)
    for reason, remedy in _REMEDIES.items():
        left = [each for each in review.changes if each.left == reason and not each.is_routine and not _is_others(each)]
        rows = [
            (each.verb, words.shown(review, each.path, each.is_directory), words.remark_on(each, count))
            for each, count in words.folded(left)
        ]
        rows = [*_ref_rows(review, reason), *rows]
        words.print_section(f"It will leave what {remedy}", words.limited(rows, _MAX_LEFT))
    rows = [("", words.shown(review, path), why) for path, why in sorted(staying.items())]
    heading = "It cannot take back these, which can run later; rebuild or remove their directories"
    words.print_section(heading, words.limited(rows, _MAX_STAYING, "acompose changes lists them"))
    if not (review.has_work or waiting.has_work):
        print_lines("", "There is nothing to undo.", *seats.earlier_hint(world, seat))
    elif running := [seats.short(each) for each in seats.in_same_workspace(world, seat) if each.is_running]:
        print_lines("", *(f"Seat {each} is still running here, and will not be told." for each in running))


def _is_others(change: Change) -> bool:
    return bool(change.git) and change.left in (OTHER_WORKTREE, SHARED)


def _remark(change: Change, files: int) -> str:
    remarks = [words.remark_on(change, files)]
    if change.new and not is_kept(change.new) and change.new[NOTE] != "special":
        remarks.append("what is there now is moved aside")
    elif change.is_also_later and not change.is_directory:
        remarks.append("changed after the seat ended; that version is saved first" if change.new else "deleted later")
    return "; ".join(filter(None, remarks))


def _ref_rows(review: Review, left: str) -> Iterator[tuple[str, str, str]]:
    for repository in review.repositories:
        for ref in (each for each in repository.refs if each.left == left):
            old, new = words.ref_value(ref.name, ref.old), words.ref_value(ref.name, ref.new)
            name = words.ref_name(review, repository, ref)
            if ref.left:
                yield words.ref_verb(ref), name, f"was {old}, is {new}"
            elif ref.old and ref.new:
                yield "move back", name, f"from {new} to {old}"
            else:
                yield ("bring back", name, old) if ref.old else ("remove", name, f"is {new}")


def _as_data(review: Review) -> dict[str, Any]:
    listed = [each for each in review.changes if not each.is_routine and each.left not in (NOT_ASKED, UNNEEDED)]
    refs = [(each, ref) for each in review.repositories for ref in each.refs if ref.left != NOT_ASKED]
    return {
        "files": [words.change_data(review, each) | {"left": each.left or None} for each in listed],
        "refs": [words.ref_data(review, each, ref) | {"left": ref.left or None} for each, ref in refs],
    }
