"""`changes`."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import click

from policies.errors import UsageError
from supervisor.base.system import decode
from supervisor.base.terminal import say
from supervisor.checkpoints.git_view import Git
from supervisor.checkpoints.history import History
from supervisor.checkpoints.patch import patch_of
from supervisor.checkpoints.repository_review import LATER, SHARED
from supervisor.checkpoints.review import Review
from supervisor.checkpoints.selection import REASONS
from supervisor.checkpoints.store import NOTE, Store
from supervisor.checkpoints.summary import Written, counts_of, runs_later, seats_changes, written_in_left_out
from supervisor.checkpoints.taking import scan
from supervisor.checkpoints.timeline import Timeline
from supervisor.checkpoints.trees import parents_of
from supervisor.cli import change_wording as words
from supervisor.cli import checkpoint_seats as seats
from supervisor.output import json_option, print_json, print_lines
from supervisor.sandbox.git_store.linked import CONFIGS
from supervisor.sandbox.git_store.logins import without_logins
from supervisor.storage.recorder import Recorder

_MAX_COMMITS = 20
_MAX_ALIKE = 5


@click.command()
@click.argument("name", metavar="[SEAT]", required=False)
@click.option("--patch", "-p", is_flag=True, help="Print the files' changes as a patch.")
@json_option
@click.pass_obj
def changes_command(world: Recorder, name: str | None, patch: bool, as_json: bool) -> None:
    """SEAT is the start of a launch id, or a child's name. Without it, the latest seat of this workspace is meant.

    \b
    Examples:
      acompose changes
      acompose changes 3f2a --patch
    """
    if patch and as_json:
        raise UsageError("--patch and --json are two forms of output; pass one")
    seat, beside = seats.choose(world, name)
    with Store(seat.plan["store"]) as store, Git(world.env, seat.plan["workspace"]) as git:
        # A child's worktree is often removed once its work has landed.
        is_removed = seat.exit and not os.path.lexists(seat.plan["workspace"])
        now = seat.exit["listing"] if seat.exit and is_removed else scan(store, seat.plan, "before undo")[0]
        review = Review(git, Timeline(store, seat, seat.checkpoints[0], now))
        if patch:
            _print_patch(store, review)
            return
        written = written_in_left_out(review, seat)
        if as_json:
            print_json(_as_data(seat, review, written) | {"awaiting_trust": seats.set_aside_by(world, seat)})
        else:
            print_lines(seats.title(world, seat))
            _print(seat, review, written, seats.set_aside_by(world, seat))
            print_lines(*seats.earlier_hint(world, seat))
        say(*(f"warning: {line}" for line in words.warnings_of(review, list(map(seats.short, beside)))))


def _print(seat: History, review: Review, written: dict[str, Written], set_aside: list[str]) -> None:
    destroyed = {each.path for each in review.repositories if each.is_destroyed}
    changes = [each for each in seats_changes(review) if each.new or each.git not in destroyed]
    files = [("deleted", words.shown(review, path, True), "a git repository") for path in sorted(destroyed)]
    files += [
        (
            each.verb,
            words.shown(review, each.path, each.is_directory),
            _joined(words.remark_on(each, count), _again(each.is_also_later)),
        )
        for each, count in words.folded(changes)
    ]
    commits = [(commit[:9], subject, "") for each in review.repositories for commit, subject in each.commits]
    unkept = [
        ("", words.shown(review, top, found.paths != [top]), _written_remark(top, found))
        for top, found in written.items()
    ]
    sections = {
        "Files": files,
        "Commits": words.limited(commits, _MAX_COMMITS),
        "Refs": list(_ref_rows(review)),
        "Written where checkpoints keep nothing": words.limited(unkept, 2 * _MAX_ALIKE),
        "Can run later, outside the sandbox": list(_runs_later_rows(review, written)),
        "Set aside at its end, for acompose trust": [("", words.shown_waiting(review, each), "") for each in set_aside],
    }
    for heading, rows in sections.items():
        words.print_section(heading, rows)
    if not any(sections.values()):
        is_undone = any(each["kind"] == "after undo" for each in seat.checkpoints)
        print_lines("What it changed has been undone." if is_undone else "It changed nothing.")
    if later := sum(each.left == LATER and not (each.git or each.is_directory) for each in review.changes):
        print_lines("", f"Not listed: {words.counted(later, 'file')} that changed only after the seat ended.")


def _joined(*remarks: str) -> str:
    return "; ".join(filter(None, remarks))


def _again(is_also_later: bool) -> str:
    return "changed again after the seat ended" * is_also_later


def _written_remark(top: str, found: Written) -> str:
    if found.paths == [top]:
        return ""
    names = ", ".join(path.removeprefix(f"{top}/") for path in found.paths) if len(found.paths) <= 3 else ""
    return _joined(
        names or words.counted(len(found.paths), "file"), "" if found.is_complete else "not searched to its end"
    )


def _ref_rows(review: Review) -> Iterator[tuple[str, str, str]]:
    for repository in review.repositories:
        for ref in repository.refs:
            if repository.is_seats(ref):
                old, new = words.ref_value(ref.name, ref.old), words.ref_value(ref.name, ref.new)
                span = f"{old} to {new}" if ref.old and ref.new else f"was {old}" if ref.old else new
                lost = repository.lost_commits(ref)
                remark = _joined(
                    span,
                    f"it lost {words.counted(lost, 'commit')}" * bool(lost),
                    SHARED * (ref.left == SHARED),
                    _again(ref.left == LATER),
                )
                yield words.ref_verb(ref), words.ref_name(review, repository, ref), remark


def _runs_later_rows(review: Review, written: dict[str, Written]) -> Iterator[tuple[str, str, str]]:
    """An install makes hundreds of executables, which must not bury the rest."""
    yield from (("", words.shown(review, path), why) for path, why in runs_later(review).items())
    for found in written.values():
        alike = defaultdict(list)
        for path, why in sorted(found.runs_later.items()):
            alike[why].append(("", words.shown(review, path), why))
        for rows in alike.values():
            yield from words.limited(rows, _MAX_ALIKE)


def _as_data(seat: History, review: Review, written: dict[str, Written]) -> dict[str, Any]:
    reasons = runs_later(review) | {path: why for found in written.values() for path, why in found.runs_later.items()}
    changes = seats_changes(review)
    holding = {parent for each in changes for parent in parents_of(each.path)} - {each.git for each in changes}
    return {
        **seats.seat_data(seat),
        "counts": counts_of(review),
        "files": [
            words.change_data(review, each) for each in changes if each.path not in holding or each.verb == "modified"
        ],
        "commits": [
            {"repository": words.name_of(review, each.path), "id": commit, "subject": subject}
            for each in review.repositories
            for commit, subject in each.commits
        ],
        "refs": [
            words.ref_data(review, each, ref) for each in review.repositories for ref in each.refs if each.is_seats(ref)
        ],
        "runs_later": [{"path": words.name_of(review, path), "why": why} for path, why in sorted(reasons.items())],
        "written_where_not_kept": [words.name_of(review, path) for found in written.values() for path in found.paths],
        "left_out": [
            {"path": words.name_of(review, path), "why": REASONS[entry[NOTE]]}
            for path, entry in review.timeline.old.left_out()
        ],
    }


def _print_patch(store: Store, review: Review) -> None:
    """A pipe gets the exact bytes, and a terminal gets escapes for whatever it would obey."""
    is_terminal = sys.stdout.isatty()
    changes, dangerous = seats_changes(review), runs_later(review)
    # Hooks and settings come first, as comments, since `git apply` refuses a path in a git directory.
    in_git = [each for each in changes if each.git and each.path in dangerous]

    def read_config(digest: str) -> bytes:
        return without_logins(store.read(digest))

    for each in (*in_git, *(each for each in changes if not each.git)):
        read = read_config if each.git and os.path.basename(each.path) in CONFIGS else store.read
        for line in patch_of(read, words.name_of(review, each.path), each.old, each.new):
            marked = b"# " * bool(each.git) + line
            click.echo(_escaped(decode(marked)) if is_terminal else marked, nl=False)


def _escaped(line: str) -> str:
    return "".join(each if each.isprintable() or each in "\t\n" else ascii(each)[1:-1] for each in line)
