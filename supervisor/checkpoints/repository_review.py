"""What changed in one git directory, and which of it `undo` may take back.

Refs are shared with the user and with other worktrees. So one goes back only if nobody else can have moved it, or if
it is gone and nothing is lost by its return.
"""

import os
from collections.abc import Collection
from functools import cache, cached_property
from typing import NamedTuple

from policies.dispatch.worktrees import SCRATCH
from policies.formats.git_files import pointer_target
from supervisor.base.safe_paths import is_within
from supervisor.base.system import decode
from supervisor.checkpoints.git_view import REF_FILES, STASH, SYMBOLIC, Git, GitFailed, GitView
from supervisor.checkpoints.timeline import Timeline
from supervisor.checkpoints.trees import CheckpointTree, Pair, differences_in

LATER = "changed after the seat ended"
SHARED = "another worktree may have done it"
OTHER_WORKTREE = "in another worktree"
NOT_ASKED = "not asked for"
UNNEEDED = "new, and harmless"
_OBJECTS = ("objects/", "lfs/objects/", "sharedindex.")
# What all worktrees share, besides objects and refs. The rest of the directory is the main worktree's.
_COMMON = ("config", "hooks", "info", "objects", "lfs", "remotes", "branches", "rr-cache", "description", "worktrees")


class RefChange(NamedTuple):
    name: str
    old: str | None
    new: str | None
    left: str
    """Why `undo` leaves it, or empty."""

    def is_named(self, word: str) -> bool:
        return word in (self.name, self.name.removeprefix("refs/"), self.name.split("/", 2)[-1])


def less_worktree(inside: str) -> str:
    """A path in a git directory, less any `worktrees/NAME/` at its start."""
    return inside.split("/", 2)[-1] if inside.startswith("worktrees/") else inside


def holds_objects(inside: str) -> bool:
    """Whether this path in a git directory is content that git finds by its digest."""
    name = less_worktree(inside)
    return name.startswith(_OBJECTS) and not name.startswith(("objects/info/", "objects/pack/multi-pack-index"))


class RepositoryReview:
    """A git directory that both ends of the timeline have.

    `forced` are refs to restore in any case. Unless it `is_asked` for, those are all that goes back.
    """

    def __init__(
        self, git: Git, timeline: Timeline, path: str, everything: bool, forced: Collection[str], is_asked: bool
    ) -> None:
        self.path, self._git, self._timeline, self._everything, self._forced = path, git, timeline, everything, forced
        self.is_asked = is_asked
        plan, self._old, self._new = timeline.plan, timeline.old, timeline.new
        self.checkouts = self._checkouts(self._new) | self._checkouts(self._old)
        """The files of each linked worktree, by its git directory."""
        if path == plan["git"]:
            self._own = [plan["own_git"] or path]
        else:
            self._own = [path, *(own for own, top in self.checkouts.items() if is_within(top, plan["workspace"]))]
        self._own += [own for own in self.checkouts if own not in self._own and self._ended_with_seat(own)]
        self._seats_git = self._own[0]
        """The git directory of the worktree in which the seat ran. `_own` also has those inside that."""
        has_files = [path] if self._old.at(f"{path}/index") else []
        self.others = [each for each in (*has_files, *self.checkouts) if each not in self._own]
        self._refs_in = cache(self._read_refs)
        # A worktree that was removed whole needs its git directory and its branch again, whoever removed it.
        self._has_lost_own = self._seats_git != path and not self._new.at(self._seats_git)
        self.trouble = ""
        """Why its refs could not be compared."""

    def _checkouts(self, tree: CheckpointTree) -> dict[str, str]:
        found = {}
        for name in tree.inside(tree.at(f"{self.path}/worktrees")):
            own = f"{self.path}/worktrees/{name}"
            named = decode(pointer_target("gitdir", tree.read(f"{own}/gitdir")) or b"")
            found[own] = os.path.dirname(os.path.normpath(os.path.join(own, named))) if named else own
        return found

    def _ended_with_seat(self, own: str) -> bool:
        """Whether this is a worktree that the seat made in its own home or /tmp, so that nobody has its files."""
        timeline, top = self._timeline, self.checkouts[own]
        if timeline.launch.at(own) or os.path.lexists(top) or any(tree.at(top) for tree in timeline.trees):
            return False
        is_kept_on_purpose = os.path.lexists(f"{own}/locked")  # as one on a removable disk is
        return not is_kept_on_purpose and timeline.who_changed(lambda tree: tree.at(own)) == (True, False)

    def view(self, tree: CheckpointTree, own: str | None = None) -> GitView:
        return self._git.view(tree, self.path, own or self.path)

    def _ref_files(self, tree: CheckpointTree, own: str | None = None) -> object:
        return [tree.at(f"{own or self.path}/{name}") for name in REF_FILES]

    def _read_refs(self, tree: CheckpointTree) -> dict[str, str]:
        """With the HEAD of the seat's own worktree. Refs that git cannot read are as good as gone."""
        try:
            refs = self.view(tree).refs()
        except GitFailed as error:
            if tree is self._old or not self._git.program:
                raise
            self.trouble = str(error) if tree is self._new else self.trouble
            refs = {}
        return refs | {"HEAD": self.view(tree, self._seats_git).head()}

    @cached_property
    def refs(self) -> list[RefChange]:
        if all(self._ref_files(self._old, own) == self._ref_files(self._new, own) for own in (None, self._seats_git)):
            return []
        try:
            old, new = self._refs_in(self._old), self._refs_in(self._new)
        except GitFailed as error:
            self.trouble = str(error)
            return []
        names = [name for name in sorted(old.keys() | new.keys()) if old.get(name) != new.get(name)]
        # A branch that `land` made for itself and has deleted is nobody's loss.
        names = [name for name in names if name in new or not name.startswith(f"refs/heads/{SCRATCH}-")]
        changes = [RefChange(name, old.get(name), new.get(name), "") for name in names]
        changes = [each._replace(left=self._why_left(each)) for each in changes]
        if any(each.name == "HEAD" and each.left for each in changes):  # its branch must stay too
            branch = new["HEAD"].removeprefix(SYMBOLIC)
            return [each._replace(left=LATER) if each.name == branch and each.new else each for each in changes]
        return changes

    def _why_left(self, ref: RefChange) -> str:
        name, value = ref.name, ref.new
        if any(map(ref.is_named, self._forced)) or (self._everything and self.is_asked):
            return ""
        if not self.is_asked:
            return NOT_ASKED
        if self._has_lost_own and not value and (name == "HEAD" or self._refs_in(self._old)["HEAD"] == SYMBOLIC + name):
            return ""
        by_seat, later = self._timeline.who_changed(lambda tree: self._refs_in(tree).get(name))
        if not by_seat or (later and value):
            return LATER
        if not self.others or not value or name == "HEAD":
            return ""
        heads = {self.view(tree, own).head() for tree in self._timeline.trees for own in self._own}
        elsewhere = {self.view(tree, other).head() for tree in self._timeline.trees for other in self.others}
        return "" if SYMBOLIC + name in heads - elsewhere else SHARED

    def is_seats(self, ref: RefChange) -> bool:
        """Whether it changed while the seat ran."""
        return self._timeline.who_changed(lambda tree: self._refs_in(tree).get(ref.name))[0]

    @cached_property
    def commits(self) -> list[tuple[str, str]]:
        """The new ones on the seat's branches."""
        moved = [each for each in self.refs if each.left != SHARED and each.name.startswith(("refs/heads/", "HEAD"))]
        last = self._refs_in(self._timeline.seats_last) if moved else {}
        tips = [tip for each in moved if self.is_seats(each) for tip in _objects_in(last.get(each.name, ""))]
        known = [part for value in self._refs_in(self._old).values() for part in _objects_in(value)] if tips else []
        return self.view(self._new).commits(tips, known)

    def lost_commits(self, ref: RefChange) -> int:
        """How many of those that it had it no longer has."""
        if not (ref.old and ref.new) or ref.name in (STASH, "HEAD"):
            return 0
        return len(self.view(self._new).commits(_objects_in(ref.old), _objects_in(ref.new)))

    @property
    def is_broken(self) -> bool:
        """Whether git can no longer read its refs."""
        return bool(self.refs and self.trouble)

    @cached_property
    def is_destroyed(self) -> bool:
        """A sandbox spares its config and hooks, so `rm -rf` leaves the directory, and `git init` can fill it again."""
        objects = self._new.at(f"{self.path}/objects")
        if not self._new.at(f"{self.path}/HEAD") and not self._new.inside(objects):
            return True
        if not objects and self._old.at(f"{self.path}/objects"):
            return True
        if not any(each.old and self.is_seats(each) for each in self.refs) or not os.path.isdir(f"{self.path}/objects"):
            return False
        tips = [tip for value in self._refs_in(self._old).values() for tip in _objects_in(value)]
        try:
            return bool(tips) and not self.view(self._new).ids(tips)
        except GitFailed:
            return False

    def _committed(self, tree: CheckpointTree, paths: Collection[str]) -> dict[str, str | None]:
        """The blob of each of the workspace's paths in the commit that is checked out in this checkpoint."""
        refs, top = self._refs_in(tree), self._timeline.plan["workspace"]
        commit = refs.get(refs["HEAD"].removeprefix(SYMBOLIC), refs["HEAD"])
        names = {path: f"{commit}:{path.removeprefix(f'{top}/')}" for path in paths}
        found = self.view(self._old).ids(names.values() if commit.isalnum() else ())
        return {path: found.get(name) for path, name in names.items()}

    def committed_and_left(self) -> set[str]:
        """The user's uncommitted files that the seat committed, and that went when the user left that commit."""
        timeline = self._timeline
        paths = [path for path in timeline.later - timeline.by_seat if not is_within(path, self.path)]
        paths = [path for path in paths if self._old.at(path)]
        if not paths or not self.is_asked:
            return set()
        try:
            first, last = (self._committed(tree, paths) for tree in (self._old, timeline.seats_last))
        except GitFailed:
            return set()
        blob_id = self.view(self._old).blob_id
        return {path for path in paths if first[path] != last[path] and blob_id(self._new.at(path)) == first[path]}

    def not_in_new_commits(self, deleted: Collection[str]) -> list[str]:
        """Those of the workspace's files whose content is at the tip of no ref that moved, and in no new stash."""
        top, blob_id = self._timeline.plan["workspace"], self.view(self._old).blob_id
        tips = [tip for each in self.refs for tip in _objects_in(each.new or "")]
        stashed = [tip for each in self.refs if each.name == STASH for tip in _objects_in(each.new or "")]
        tips += [f"{tip}^3" for tip in stashed]  # where `git stash -u` keeps untracked files
        names = {path: [f"{tip}:{path.removeprefix(f'{top}/')}" for tip in tips] for path in deleted}
        try:
            found = self.view(self._new).ids(name for each in names.values() for name in each)
        except GitFailed:
            return list(deleted)
        blobs = {path: {found[name] for name in names[path] if name in found} for path in deleted}
        return [path for path in deleted if not blobs[path] or blob_id(self._old.at(path)) not in blobs[path]]

    def with_edits_discarded(self, modified: Collection[str]) -> list[str]:
        """Those that had uncommitted edits and now have none, unless a new commit or stash may hold them."""
        if not modified or self.commits or any(each.name == STASH and each.new for each in self.refs):
            return []
        blob_id = self.view(self._old).blob_id
        try:
            now = self._committed(self._new, modified)
            clean = [path for path in modified if now[path] and now[path] == blob_id(self._new.at(path))]
            was = self._committed(self._old, clean)
        except GitFailed:
            return []
        return [path for path in clean if blob_id(self._old.at(path)) not in (was[path], now[path], "")]

    @cached_property
    def restores_ref_files(self) -> bool:
        """Whether the files that hold the refs go back as they were. If not, `undo` sets refs one by one."""
        if not self.is_asked:
            return False
        if self.is_broken:
            return self._everything or not self.others
        by_seat, later = self._timeline.who_changed(self._ref_files)
        if self.others and (self.refs or not self._everything):
            return False
        return self._everything or (by_seat and not later)

    def why_left(self, path: str, pair: Pair) -> str | None:
        """Why `undo` leaves this file of it, an empty string if it must not, or None if it is like any other file."""
        inside = path[len(self.path) + 1 :]
        top, (old, new) = inside.partition("/")[0], pair
        if holds_objects(inside):
            return "" if old else UNNEEDED
        if top in REF_FILES:
            is_mending = self.is_broken and (not new or top in ("packed-refs", "reftable", "shallow"))
            return "" if self.restores_ref_files or is_mending else SHARED
        if self._everything:
            return ""
        own = next((each for each in self.checkouts if is_within(path, each)), self.path)
        if own == self.path and top in _COMMON:
            return None
        if own == self._seats_git and self._has_lost_own:
            return ""
        if own not in self._own:
            return "" if self.has_lost(own) and not new else OTHER_WORKTREE
        if own == self._seats_git and path[len(own) + 1 :].partition("/")[0] in REF_FILES:
            return next((each.left for each in self.refs if each.name == "HEAD"), None)
        return self._why_index_is_left(own) if path == f"{own}/index" else None

    def has_lost(self, other: str) -> bool:
        """Whether the seat destroyed another worktree's git directory, as opposed to somebody removing the worktree."""
        dot_git = f"{self.checkouts.get(other)}/.git"
        is_wanted = other == self.path or os.path.lexists(dot_git) or bool(self._old.at(dot_git))
        return is_wanted and f"{other}/HEAD" in self._timeline.by_seat and not self._new.at(f"{other}/HEAD")

    def _why_index_is_left(self, own: str) -> str:
        branch = self.view(self._old, own).head().removeprefix(SYMBOLIC)
        if left := next((each.left for each in self.refs if each.name in ("HEAD", branch) and each.left), ""):
            return left  # it belongs to the commit that stays checked out
        if self.view(self._old, own).staged() == self.view(self._new, own).staged():
            return UNNEEDED
        return "" if self._timeline.who_changed(lambda tree: self.view(tree, own).staged())[0] else LATER

    def ref_writes(self) -> dict[str, Pair]:
        """The files to change, from and to, so that the refs that are not left go back. Their objects must be there."""
        refs = [each for each in self.refs if not each.left and (each.name != "HEAD" or self._seats_git == self.path)]
        if self.restores_ref_files or self.is_broken or not refs:
            return {}
        view = GitView(self._git, self._new, self.path, self.path)
        for name, old, new, _ in sorted(refs, key=lambda each: each.old is not None):
            if new and (old is None or name == STASH):
                view.run("update-ref", "--no-deref", "-d", name)
            if old and old.startswith(SYMBOLIC):
                view.run("symbolic-ref", "--", name, old.removeprefix(SYMBOLIC))
            elif old:
                steps = self.view(self._old).stash()[::-1] if name == STASH else []
                for value, message in steps or [(_objects_in(old)[0], "acompose undo")]:
                    view.run("update-ref", "--no-deref", "--create-reflog", "-m", message or "-", name, value)
        files = view.ref_files()
        for each in refs:  # where a reflog is a file, a deleted one returns as it was
            log = f"{self.path}/logs/{each.name}"
            if log in files and (each.name == STASH or not each.new) and (was := self._old.at(log)):
                files[log] = was
        return differences_in(self._new, [f"{self.path}/{name}" for name in REF_FILES], files)


def _objects_in(value: str) -> list[str]:
    return [] if value.startswith(SYMBOLIC) else [each for each in value.split() if each.isalnum()]
