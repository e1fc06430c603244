"""Going through a workspace. A directory in which everything has the dates that it had last time is not read again.

Those dates are our own record, and include the one that no program can set, so a seat cannot hide a change.
"""

import os
import stat

from supervisor.base.proof import stamp_of
from supervisor.base.safe_paths import ParentOf
from supervisor.base.tree_walk import open_listable
from supervisor.checkpoints.directory import REPLACED, DirectoryReader, status_of
from supervisor.checkpoints.reading import read_entry
from supervisor.checkpoints.selection import MAX_DEPTH, MAX_NAMES, Rules
from supervisor.checkpoints.stamps import untouched
from supervisor.checkpoints.store import DIGEST, GIT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.checkpoints.directory import Seen
    from supervisor.checkpoints.store import Entry

# `git gc` moves refs and objects between files. If one of these changes, a scan may have seen neither place.
_MOVED_INTO = ("packed-refs", "objects/pack", "reftable")


class WorkspaceScan:
    def __init__(self, reader: DirectoryReader, before: "dict[str, Seen]") -> None:
        self._reader, self._before = reader, before
        self._store, self._allowance, self._thorough = reader.store, reader.allowance, reader.thorough
        # git only ever adds and removes loose objects, which their directory's own dates show.
        self._untouched = untouched(before, [path for path in before if self._thorough or not _holds_loose(path)])
        self.seen: dict[str, Seen] = {}

    def top(self, path: str, is_git: bool) -> "Entry | None":
        try:
            parent = ParentOf(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        with parent as (directory, name):
            status = status_of(directory, name)
            if status and not stat.S_ISDIR(status.st_mode):
                return read_entry(self._store, directory, name, status, self._thorough)
            return self._folder(directory, name, path, Rules(path, b"", None, None), "" if is_git else None, 0)

    def _folder(
        self, parent: int, name: str, path: str, rules: Rules, in_git: str | None, depth: int
    ) -> "Entry | None":
        """`in_git` is its path from the top of a git directory, if it lies in one."""
        if not (status := status_of(parent, name)) or not stat.S_ISDIR(status.st_mode):
            return None
        known = self._before.get(path)
        if in_git and _holds_loose(path) and not self._thorough and known and known["stamp"] == stamp_of(status):
            self.seen[path] = known
            return known["entry"]
        is_shut = self._thorough and status.st_mode & 0o500 != 0o500
        try:
            directory = open_listable(name, parent, open_up=is_shut)
        except OSError as error:
            return None if error.errno in REPLACED else self._allowance.leave_out(path, status, "unreadable")
        try:
            if _is_git(directory, name, in_git):
                return self._git_folder(directory, status, path, rules, depth)
            return self._contents(directory, status, path, rules, in_git, depth)
        except PermissionError:
            if os.access(".", os.X_OK, dir_fd=directory):
                raise
            return self._allowance.leave_out(path, status, "unreadable")
        finally:
            if is_shut:
                os.fchmod(directory, stat.S_IMODE(status.st_mode))
            os.close(directory)

    def _git_folder(self, directory: int, status: os.stat_result, path: str, rules: Rules, depth: int) -> "Entry":
        def dates() -> list[int]:
            return [found.st_ctime_ns for name in _MOVED_INTO if (found := status_of(directory, name))]

        for _ in range(3):
            before = dates()
            entry = self._contents(directory, status, path, rules, "", depth)
            if dates() == before:
                break
            status = os.fstat(directory)
        return entry

    def _contents(
        self, directory: int, status: os.stat_result, path: str, outer: Rules, in_git: str | None, depth: int
    ) -> "Entry":
        known, entries = self._before.get(path), None
        is_same = known and known["stamp"] == stamp_of(status)
        rules = outer.within(path, known["is_checkout"], known["ignore_file"]) if known and is_same else outer
        if known and is_same and self._still_holds(known, path, rules):
            seen = known
        else:
            names = os.listdir(directory)
            if len(names) > MAX_NAMES and not known:
                return self._allowance.leave_out(path, status, "crowded")
            seen, entries, rules = self._reader.read(directory, status, path, names, known, outer, in_git)
        folders = {}
        for name in seen["folders"]:
            inside = None if in_git is None else f"{in_git}/{name}".lstrip("/")
            if depth < MAX_DEPTH:
                folders[name] = self._folder(directory, name, f"{path}/{name}", rules, inside, depth + 1)
            else:
                folders[name] = self._allowance.leave_out(f"{path}/{name}", status, "deep")
        if entries is not None or folders != seen["folders"]:
            merged = {**(self._store.listing(seen["entry"][DIGEST]) if entries is None else entries), **folders}
            digest = self._store.put_listing({name: entry for name, entry in merged.items() if entry})
            seen = {**seen, "folders": folders, "entry": (status.st_mode, 0, digest, GIT if in_git == "" else "")}
        self.seen[path] = seen
        return seen["entry"]

    def _still_holds(self, known: "Seen", path: str, rules: Rules) -> bool:
        if known["judged_by"] not in (None, (rules.ignoring, rules.tracking)):
            return False
        if self._allowance.judges_anew or (known["is_partial"] and self._allowance.has_room):
            return False
        return path in self._untouched


def _holds_loose(path: str) -> bool:
    return path[:-2].endswith("/objects/")


def _is_git(directory: int, name: str, in_git: str | None) -> bool:
    """Whether this is a git directory: a checkout's, a bare repository or a submodule's."""
    if in_git is None:
        return name == ".git" or (name.endswith((".git", ".bare")) and _has_objects(directory))
    return in_git == "" or ("modules/" in in_git and _has_objects(directory))


def _has_objects(directory: int) -> bool:
    return bool(status_of(directory, "HEAD") and status_of(directory, "objects") and status_of(directory, "refs"))
