"""A review in numbers, and what in it can run later."""

import os
import stat
import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from policies.formats.git_files import pointer_target
from policies.runs_later import why_it_runs_later
from supervisor.base.safe_paths import ParentOf, is_within
from supervisor.base.system import TICK_NS, decode
from supervisor.base.tree_walk import walk
from supervisor.checkpoints.git_commands import USUAL_COMMONDIR, adds_a_command
from supervisor.checkpoints.git_view import STASH, Git
from supervisor.checkpoints.history import History
from supervisor.checkpoints.repository_review import OTHER_WORKTREE, UNNEEDED
from supervisor.checkpoints.review import Change, Review
from supervisor.checkpoints.selection import Rules, names_in
from supervisor.checkpoints.store import DIGEST, MODE, NOTE, SIZE, Store, is_kept
from supervisor.checkpoints.timeline import Timeline
from supervisor.checkpoints.trees import CheckpointTree, is_folder, is_git, parents_of

if TYPE_CHECKING:
    from policies.audit import ChangeCounts

_SEARCH_SECONDS = 10
_MAX_LOOKED_UP = 100


class ChangeSummary(NamedTuple):
    counts: "ChangeCounts"
    dangerous: list[str]
    """What can run later, less the executables that every build makes."""
    refs_deleted: list[str]
    untracked_deleted: list[str]
    """The deleted files that git cannot bring back."""
    edits_discarded: list[str]


def summary_of(store: Store, seat: History, listing: str, env: Mapping[str, str]) -> ChangeSummary:
    """Of what differs between the seat's first checkpoint and this listing."""
    with Git(env, seat.plan["workspace"]) as git:
        review = Review(git, Timeline(store, seat, seat.checkpoints[0], listing))
        dangerous = [path for path in runs_later(review) if _why(review, path, False)]
        modified = [each.path for each in seats_changes(review) if each.verb == "modified" and not each.git]
        discarded = review.main.with_edits_discarded(modified) if review.main else []
        return ChangeSummary(counts_of(review), dangerous, _refs_deleted(review), _untracked_deleted(review), discarded)


def _refs_deleted(review: Review) -> list[str]:
    gone = [ref.name for each in review.repositories for ref in each.refs if not (ref.new or each.is_broken)]
    branches = [name.replace("refs/heads/", "the branch ", 1) for name in gone if name.startswith("refs/heads/")]
    return branches + ["the stash"] * (STASH in gone)


def seats_changes(review: Review) -> list[Change]:
    """The changes worth showing, less those made after the seat ended."""
    shown = [each for each in review.changes if each.path in review.timeline.by_seat and not each.is_routine]
    return [each for each in shown if each.left != UNNEEDED and not (each.git and each.left == OTHER_WORKTREE)]


def counts_of(review: Review) -> "ChangeCounts":
    changes = seats_changes(review)
    verbs = [each.verb for each in changes if not (each.git or each.is_directory)]
    refs = [ref for each in review.repositories for ref in each.refs if each.is_seats(ref) and ref.name != "HEAD"]
    return {
        "added": verbs.count("added"),
        "modified": verbs.count("modified"),
        "deleted": verbs.count("deleted"),
        "commits": sum(len(each.commits) for each in review.repositories),
        "refs_moved": sum(bool(ref.new) for ref in refs),
        "refs_deleted": sum(not ref.new for ref in refs),
        "repositories_deleted": sum(is_git(each.old) and not is_folder(each.new) for each in changes)
        + sum(each.is_destroyed for each in review.repositories),
        "runs_later": len(runs_later(review)),
    }


def runs_later(review: Review) -> dict[str, str]:
    """Each new or changed file that can, and why."""
    found, tree = {}, review.timeline.new
    for each in review.changes:
        if each.new and not each.is_directory and each.path in review.timeline.by_seat:
            is_new_program = not (each.git or (each.old and _is_program(each.old[MODE]))) and _is_program(
                each.new[MODE]
            )
            is_hidden_program = is_new_program and _is_ignored(tree, each.path)
            if (reason := _why(review, each.path, is_hidden_program)) and not _is_harmless(review, each):
                found[each.path] = reason
    return found


def _is_harmless(review: Review, change: Change) -> bool:
    """Whether it is what `git push -u`, `git init`, `git worktree add` or Git LFS writes every time."""
    if not (change.new and stat.S_ISREG(change.new[MODE]) and is_kept(change.new)):
        return False
    tree, (folder, name) = review.timeline.new, os.path.split(change.path)
    worktrees = review.main.checkouts if review.main else {}
    if name == "commondir":
        return folder in worktrees and tree.read(change.path) == USUAL_COMMONDIR
    if name == ".git":
        own = decode(pointer_target(name, tree.read(change.path)) or b"")
        return worktrees.get(own) == folder and tree.read(f"{own}/commondir") == USUAL_COMMONDIR
    is_new_hook = folder == f"{change.git}/hooks" and not change.old
    if not change.git or not (is_new_hook or change.path == f"{change.git}/config"):
        return False
    return not adds_a_command(change.git, change.path, tree, [review.timeline.old])


def _is_program(mode: int) -> bool:
    return stat.S_ISREG(mode) and bool(mode & 0o111)


def _why(review: Review, path: str, is_hidden_program: bool) -> str | None:
    plan = review.plan
    name = path.removeprefix(f"{plan['workspace']}/")
    if (git := plan["git"]) and is_within(path, git):
        name = f".git{path.removeprefix(git)}"
    return why_it_runs_later(
        name, is_new_executable=is_hidden_program, is_ignored=True, harness_settings=plan["harness_settings"]
    )


def _is_ignored(tree: CheckpointTree, path: str) -> bool:
    rules = Rules("", b"", None, None)
    for folder in reversed(list(parents_of(path))):
        entry = tree.at(f"{folder}/.gitignore")
        ignore_file = entry[DIGEST] if entry and stat.S_ISREG(entry[MODE]) and is_kept(entry) else ""
        rules = rules.within(folder, bool(tree.at(f"{folder}/.git")), ignore_file)
    return rules.ignores(tree.store, path, False)


def _untracked_deleted(review: Review) -> list[str]:
    changes = [each for each in seats_changes(review) if not (each.git or each.is_directory or each.left)]
    renamed = {each.new[DIGEST] for each in changes if each.new}
    deleted = [
        each.path
        for each in changes
        if each.old and each.old[SIZE] and not each.new and each.old[DIGEST] not in renamed
    ]
    if not deleted:
        return []
    plan, tree = review.plan, review.timeline.old
    names = [name for name in tree.inside(tree.at(plan["own_git"] or "")) if name.startswith(("index", "sharedindex."))]
    indexes: list[bytes | None] = [tree.read(f"{plan['own_git']}/{name}") for name in names]
    tracked = {f"{plan['workspace']}/{name}" for name in names_in(indexes, tree.read(f"{plan['git']}/config"))}
    untracked = [path for path in deleted if path not in tracked and tracked.isdisjoint(parents_of(path))]
    return review.main.not_in_new_commits(untracked) if review.main and len(untracked) <= _MAX_LOOKED_UP else untracked


class Written(NamedTuple):
    """The files that were written in a directory which no checkpoint has."""

    paths: list[str]
    runs_later: dict[str, str]
    is_complete: bool


def written_in_left_out(review: Review, seat: History) -> dict[str, Written]:
    """Found by their dates, so that no ignore rule and no directory's name hides a file."""
    began_ns, ended_ns = seat.checkpoints[0]["time_ns"], seat.exit and seat.exit["time_ns"]
    found, deadline = {}, time.monotonic() + _SEARCH_SECONDS
    for top, entry in (dict(review.timeline.new.left_out()) | dict(review.timeline.old.left_out())).items():
        if entry[NOTE] == "special" or entry[DIGEST]:
            continue
        paths, reasons, is_complete = [], {}, True
        for path, status in _files_in(top):
            if not (is_complete := time.monotonic() < deadline):
                break
            if began_ns - TICK_NS <= status.st_ctime_ns <= (ended_ns or status.st_ctime_ns):
                paths.append(path)
                if reason := _why(review, path, _is_program(status.st_mode)):
                    reasons[path] = reason
        if paths or not is_complete:
            found[top] = Written(sorted(paths), reasons, is_complete)
    return found


def _files_in(top: str) -> Iterator[tuple[str, os.stat_result]]:
    try:
        with ParentOf(top) as (parent, name):
            if not stat.S_ISDIR((own := os.lstat(name, dir_fd=parent)).st_mode):
                yield top, own
            for cursor, file, status in walk(name, parent) if stat.S_ISDIR(own.st_mode) else ():
                if not stat.S_ISDIR(status.st_mode):
                    yield "/".join((top, *cursor.names, file)), status
    except OSError:
        return
