"""What differs between a checkpoint and now, and which of it `undo` takes back. `changes` shows the same."""

import stat
from collections.abc import Collection, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from supervisor.base.safe_paths import is_within
from supervisor.checkpoints.git_commands import adds_a_command
from supervisor.checkpoints.git_view import REF_FILES, Git
from supervisor.checkpoints.repository_review import (
    LATER,
    NOT_ASKED,
    OTHER_WORKTREE,
    UNNEEDED,
    RepositoryReview,
    holds_objects,
    less_worktree,
)
from supervisor.checkpoints.store import MODE, NOTE, is_kept
from supervisor.checkpoints.timeline import Timeline
from supervisor.checkpoints.trees import Pair, differences, is_folder, is_git, parents_of

if TYPE_CHECKING:
    from supervisor.checkpoints.store import Entry

NOT_KEPT = "not in the checkpoint"
UNAPPROVED = "git would run what it holds"
_NOTES = ("COMMIT_EDITMSG", "ORIG_HEAD", "FETCH_HEAD", "gc.log")
"""What git notes of its last command. Nothing depends on these."""
_ROUTINE = (*REF_FILES, *_NOTES, "MERGE_MSG", "objects", "lfs", "rr-cache", "info/refs")
_IN_PROGRESS = ("rebase-merge", "rebase-apply", "sequencer")


class Change(NamedTuple):
    path: str
    old: "Entry | None"
    new: "Entry | None"
    left: str
    """Why `undo` leaves it, or empty."""
    git: str | None
    """The git directory that it lies in, or is."""
    is_also_later: bool = False
    """Somebody changed it again after the seat ended."""

    @property
    def verb(self) -> str:
        return "modified" if self.old and self.new else "added" if self.new else "deleted"

    @property
    def is_directory(self) -> bool:
        return all(stat.S_ISDIR(each[MODE]) for each in (self.old, self.new) if each)

    @property
    def is_index(self) -> bool:
        return bool(self.git) and self.path.endswith("/index")

    @property
    def in_git(self) -> str:
        """Its path from the git directory that it lies in, or from a linked worktree's. Empty if it lies in none."""
        return less_worktree(self.path[len(self.git) + 1 :]) if self.git else ""

    @property
    def is_routine(self) -> bool:
        """Whether it is git's own bookkeeping, which refs and commits tell better."""
        if not (inside := self.in_git) or inside in ("objects/info/alternates", *_IN_PROGRESS):
            return False
        is_usual = is_within(inside, *_ROUTINE) or holds_objects(inside)
        return self.is_directory or is_usual or inside.endswith(("_HEAD", "AUTO_MERGE"))


class Review:
    """`paths` limits it to those. `everything` takes back what others did too, and `refs` does that for those refs."""

    def __init__(
        self,
        git: Git,
        timeline: Timeline,
        *,
        paths: Sequence[str] = (),
        everything: bool = False,
        refs: Collection[str] = (),
    ) -> None:
        self.timeline, self.plan, self._paths, self._everything = timeline, timeline.plan, paths, everything
        old, new = timeline.old, timeline.new
        self._git_above = cache(self._find_git_above)
        pairs = differences(old, new)
        homes = {path: path if self._is_git(path) else self._git_above(path.rpartition("/")[0]) for path in pairs}
        lasting = sorted(
            each for each in set(homes.values()) if each and is_git(old.at(each)) and is_folder(new.at(each))
        )
        self._all = {
            path: RepositoryReview(git, timeline, path, everything, refs, not paths or path in paths)
            for path in lasting
        }
        self.repositories = list(self._all.values())
        own = self.plan["git"]
        main = self._all.get(own or "") or (
            RepositoryReview(git, timeline, own, everything, refs, False) if own else None
        )
        self.main = main
        """The workspace's own repository."""
        swept = main.committed_and_left() if main else set()
        self._by_seat = timeline.by_seat | swept | {up for path in swept for up in parents_of(path) if not new.at(up)}
        self._elsewhere = {main.checkouts[each]: (main, each) for each in main.others if each != own} if main else {}
        self._used_later = {homes.get(path) for path in timeline.later}
        self._gone = [top for top in (self.plan["workspace"], own) if top and not new.inside(new.at(top))]
        self.changes = self._with_dependencies(
            [
                Change(path, *pair, self._why_left(path, pair, homes[path]), homes[path], path in timeline.later)
                for path, pair in pairs.items()
            ]
        )

    def asks_for(self, path: str) -> bool:
        return not self._paths or is_within(path, *self._paths)

    def _is_git(self, path: str) -> bool:
        """A directory that was an ordinary one stays so, or a seat could hide changes among git's routine ones."""
        was = self.timeline.old.at(path)
        return is_git(was) or (not is_folder(was) and is_git(self.timeline.new.at(path)))

    def _find_git_above(self, directory: str) -> str | None:
        if not directory:
            return None
        return directory if self._is_git(directory) else self._git_above(directory.rpartition("/")[0])

    def _why_left(self, path: str, pair: Pair, home: str | None) -> str:
        old, new = pair
        repository = self._all.get(home or "") if path != home else None
        if (old and not is_kept(old)) or (new and _cannot_be_replaced(old, new)):
            return NOT_KEPT if self.asks_for(path) else NOT_ASKED
        if home and path not in self._paths and self._brings_back_a_command(home, path):
            return UNAPPROVED if self.asks_for(path) else NOT_ASKED
        if self._paths:
            asked = [each for each in self._paths if is_within(path, each)]
            if not repository:
                return "" if asked else NOT_ASKED
            if any(is_within(each, repository.path) and each != repository.path for each in asked):
                return ""
            has_refs_to_set = any(not ref.left for ref in repository.refs)
            if not repository.is_asked and not (has_refs_to_set and holds_objects(path[len(repository.path) + 1 :])):
                return NOT_ASKED
        if repository and (left := repository.why_left(path, pair)) is not None:
            return left
        if self._everything or is_within(path, *self._gone):
            return ""
        for top, (main, own) in self._elsewhere.items():
            if is_within(path, top) and not is_within(self.plan["workspace"], top):
                is_destroyed = not new and not self.timeline.new.at(f"{top}/.git") and path in self.timeline.by_seat
                return "" if is_destroyed and (main.has_lost(own) or self.timeline.new.at(own)) else OTHER_WORKTREE
        if home and home not in self._all:  # a repository comes or goes as a whole
            is_in_use = not self.timeline.old.at(home) and home in self._used_later
            return "" if home in self.timeline.by_seat and not is_in_use else LATER
        return "" if path in self._by_seat else LATER

    def _brings_back_a_command(self, git: str, path: str) -> bool:
        timeline = self.timeline
        return timeline.starts_midway and adds_a_command(git, path, timeline.old, [timeline.launch, timeline.new])

    def _with_dependencies(self, changes: list[Change]) -> list[Change]:
        """Apply the rules by which one change depends on others."""
        staying: dict[str, str] = {}
        for each in changes:
            if each.left and each.new:
                staying |= dict.fromkeys(parents_of(each.path), each.left)
        changes = [
            each._replace(left=staying[each.path]) if not (each.old or each.left) and each.path in staying else each
            for each in changes
        ]
        if self._everything:
            return changes
        # git's notes, and objects that the user's `git gc` has repacked, return only along with something else.
        in_lasting = [each for each in changes if each.git in self._all and each.path not in self._paths]
        repacked = {each.path for each in in_lasting if holds_objects(each.in_git)} - self.timeline.by_seat
        optional = repacked | {each.path for each in in_lasting if each.in_git in _NOTES}
        busy = {each.git for each in changes if not each.left and each.path not in optional}
        busy |= {each.path for each in self.repositories if any(not ref.left for ref in each.refs)}
        return [
            each._replace(left=UNNEEDED) if each.path in optional and each.git not in busy else each for each in changes
        ]

    @property
    def writes(self) -> dict[str, Pair]:
        """What `undo` changes, from and to, but for refs that it sets one by one."""
        writes: dict[str, Pair] = {}
        for each in (each for each in self.changes if not each.left):
            if each.new and not is_kept(each.new):  # its content could not be compared
                writes |= {
                    path: (None, entry) for path, entry in self.timeline.old.walk(each.path, each.old) if is_kept(entry)
                }
            writes[each.path] = each.new, each.old
        return writes

    @property
    def has_work(self) -> bool:
        return bool(self.writes) or any(not ref.left for each in self.repositories for ref in each.refs)


def _cannot_be_replaced(old: "Entry | None", new: "Entry") -> bool:
    """What is not in a checkpoint is never removed. It is moved aside only if a restored file needs its place."""
    return old is None and not is_kept(new) and new[NOTE] != "special"
