"""Changes in words. A name is only ever text, and one that could be mistaken is quoted."""

import os
import stat
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from supervisor.checkpoints.git_view import STASH, SYMBOLIC
from supervisor.checkpoints.repository_review import RefChange, RepositoryReview
from supervisor.checkpoints.review import Change, Review
from supervisor.checkpoints.selection import REASONS
from supervisor.checkpoints.store import MODE, NOTE, is_kept
from supervisor.checkpoints.trees import is_git, parents_of
from supervisor.output import print_lines

_MAX_SINGLY = 10
_SHORT_COMMIT = 9


def name_of(review: Review, path: str) -> str:
    return os.path.relpath(path, review.plan["workspace"])


def shown(review: Review, path: str, is_directory: bool = False) -> str:
    return _quoted(name_of(review, path) + "/" * is_directory)


def shown_waiting(review: Review, name: str) -> str:
    """A hook or setting that waits in `trust`. A setting's name can hold a URL, so it is not treated as a path."""
    return _quoted(name.removeprefix(f"{review.plan['workspace']}/"))


def _quoted(name: str) -> str:
    return name if name.isprintable() and name == name.strip() else repr(name)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def print_section(heading: str, rows: Iterable[Sequence[str]]) -> None:
    """Rows are a word, a name and a remark."""
    if rows := list(rows):
        width = max(len(row[0]) for row in rows)
        lines = [
            f"  {word.ljust(width + 2 * bool(width))}{name}{f'  ({remark})' * bool(remark)}"
            for word, name, remark in rows
        ]
        print_lines("", heading, *lines)


def limited(
    rows: Sequence[tuple[str, str, str]], most: int, remedy: str = "--json lists all"
) -> list[tuple[str, str, str]]:
    return [*rows[:most], ("", f"and {len(rows) - most:,} more", remedy)] if len(rows) > most + 1 else list(rows)


def folded(changes: Sequence[Change]) -> Iterator[tuple[Change, int]]:
    """Each change to show, with the number of files that it stands for if it is a directory that came or went whole."""
    whole = {each.path: each for each in changes if each.is_directory and each.verb != "modified"}
    files: Counter[str] = Counter()
    holding = set()
    for each in changes:
        for parent in filter(whole.__contains__, parents_of(each.path)):
            holding.add(parent)
            files[parent] += not each.is_directory
    closed = {path for path, each in whole.items() if files[path] > _MAX_SINGLY or _is_repository(each)}
    for each in changes:
        if closed.isdisjoint(parents_of(each.path)) and (each.path in closed or each.path not in holding):
            yield each, files[each.path]


def _is_repository(change: Change) -> bool:
    return is_git(change.old) or is_git(change.new)


def remark_on(change: Change, files: int) -> str:
    old, new, remarks = change.old, change.new, []
    if _is_repository(change) and change.verb != "modified":
        remarks.append("a git repository")
    elif files:
        remarks.append(counted(files, "file"))
    if old and new and stat.S_IFMT(old[MODE]) != stat.S_IFMT(new[MODE]):
        remarks.append(f"was {_kind(old[MODE])}, is {_kind(new[MODE])}")
    elif old and new and old[MODE] != new[MODE] and is_kept(old) and is_kept(new):
        remarks.append(f"mode was {stat.S_IMODE(old[MODE]):o}, is {stat.S_IMODE(new[MODE]):o}")
    if change.is_index:
        remarks.append("what is staged")
    if reason := next((each[NOTE] for each in (old, new) if each and not is_kept(each)), None):
        remarks.append(f"not kept: {REASONS[reason]}")
    return "; ".join(remarks)


def _kind(mode: int) -> str:
    return {stat.S_IFDIR: "a directory", stat.S_IFLNK: "a link", stat.S_IFREG: "a file"}.get(
        stat.S_IFMT(mode), "special"
    )


def ref_name(review: Review, repository: RepositoryReview, ref: RefChange) -> str:
    name = ref.name.removeprefix("refs/heads/").removeprefix("refs/")
    return name if repository.path == review.plan["git"] else f"{name} in {shown(review, repository.path)}"


def ref_value(name: str, value: str | None) -> str:
    if value is None:
        return "nothing"
    if value.startswith(SYMBOLIC):
        return value.removeprefix(SYMBOLIC).removeprefix("refs/heads/")
    return f"{len(value.split())} stashed" if name == STASH else value[:_SHORT_COMMIT] or "nothing"


def ref_verb(ref: RefChange) -> str:
    return "moved" if ref.old and ref.new else "created" if ref.new else "deleted"


def change_data(review: Review, change: Change) -> dict[str, Any]:
    kept = all(is_kept(each) for each in (change.old, change.new) if each)
    return {"path": name_of(review, change.path), "change": change.verb, "directory": change.is_directory, "kept": kept}


def ref_data(review: Review, repository: RepositoryReview, ref: RefChange) -> dict[str, Any]:
    return {"repository": name_of(review, repository.path), "name": ref.name, "old": ref.old, "new": ref.new}


def warnings_of(review: Review, beside: Collection[str]) -> list[str]:
    lines = [
        f"the refs of {shown(review, each.path)} cannot be read ({each.trouble}), so "
        + ("they count as deleted" if each.is_broken else "no branch or commit is listed")
        for each in review.repositories
        if each.trouble and not each.is_destroyed
    ]
    return lines + [
        f"seat {each} ran here at the same time, and what it changed meanwhile is included" for each in beside
    ]
