"""Reading one directory that has changed: which of its names are kept, and the content of its files."""

import errno
import marshal
import os
import stat
import time

from supervisor.base.proof import pack_stamps, stamp_of
from supervisor.base.system import ABSENT, COARSE_TICK_NS, MAX_PLACEHOLDER_BYTES, PLACEHOLDER_NS, TICK_NS
from supervisor.checkpoints.reading import BY_NAME, is_large_object, read_entry, read_large_object
from supervisor.checkpoints.selection import MAX_IGNORED_FILE_BYTES, MAX_IGNORED_FILES
from supervisor.checkpoints.store import DIGEST, MODE, NOTE, SIZE, is_kept

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    from supervisor.base.proof import Stamp
    from supervisor.checkpoints.allowance import Allowance
    from supervisor.checkpoints.selection import Rules
    from supervisor.checkpoints.store import Entry, Store

    class Seen(TypedDict):
        """A directory as the last scan found it. A stamp of None has it read again."""

        stamp: Stamp | None
        files: str
        """The names of all but the directories, with NUL between them."""
        stamps: bytes
        folders: dict[str, Entry | None]
        entry: Entry
        is_checkout: bool
        ignore_file: str
        judged_by: tuple[object, int] | None
        """The ignore rules and the index by which something in it was left out."""
        is_partial: bool
        size: tuple[int, int]
        """The number and bytes of its own files."""


REPLACED = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EINVAL)
"""What opening a name gives if something else, or nothing, is there now."""
_TEMPORARY_IN_OBJECTS = ("tmp_", ".tmp-")
_BY_RULES = ("built", "ignored", "large-ignored")
_JUST_NOW_NS = 2 * TICK_NS


def status_of(directory: int, name: str) -> os.stat_result | None:
    try:
        return os.lstat(name, dir_fd=directory)
    except ABSENT:
        return None


class DirectoryReader:
    """A `thorough` one also checks git's objects, and reads what a seat has made unreadable."""

    def __init__(self, store: "Store", allowance: "Allowance", placeholders: list[str], thorough: bool) -> None:
        self.store, self.allowance, self.thorough = store, allowance, thorough
        self._placeholders = set(placeholders)
        self._with_placeholders = {path.rpartition("/")[0] for path in placeholders}
        self._began_ns = time.time_ns()
        self.has_learned = False
        """Whether remembering this scan would save the next one work."""

    def read(
        self,
        directory: int,
        status: os.stat_result,
        path: str,
        names: list[str],
        known: "Seen | None",
        outer: "Rules",
        in_git: str | None,
    ) -> "tuple[Seen, dict[str, Entry], Rules]":
        """The directories in it that are to be kept are only named, in `folders`."""
        former = self.store.listing(known["entry"][DIGEST]) if known else {}
        dated = dict(zip(known["files"].split("\0"), marshal.loads(known["stamps"]), strict=False)) if known else {}
        found = {
            name: each for name in names if not _is_temporary(name, in_git) and (each := status_of(directory, name))
        }
        placeholders = [name for name, each in found.items() if self._is_placeholder(f"{path}/{name}", each)]
        for name in placeholders:
            del found[name]
        is_checkout, ignore_file, ignored = in_git is None and ".git" in found, "", 0
        rules = outer.within(path, is_checkout, "")
        entries: dict[str, Entry] = {}
        stamps: dict[str, Stamp | None] = {}
        folders: dict[str, Entry | None] = {}
        # The ignore file bears on the rest. A git directory comes early, so that limits spare it, and its objects
        # last, so that they cover the refs that were read.
        for name in sorted(found, key=lambda name: (name != ".gitignore", name != ".git", name == "objects", name)):
            each, inside, is_folder = found[name], f"{path}/{name}", stat.S_ISDIR(found[name].st_mode)
            was = former.get(name)
            was = was if was and stat.S_IFMT(was[MODE]) == stat.S_IFMT(each.st_mode) else None
            is_same = bool(was and is_kept(was) and (is_folder or dated.get(name) == stamp_of(each)))
            is_new = self.allowance.judges_anew or not (was and is_kept(was))
            reason = ""
            if in_git is None and (is_new or not is_same):
                has_same_rules = bool(known and known["judged_by"] and known["judged_by"][0] == rules.ignoring)
                reason = self._against(inside, each, was[NOTE] if was and has_same_rules else "", rules)
                if not reason and is_new and len(found) > MAX_IGNORED_FILES:
                    ignored += (is_ignored := rules.ignores(self.store, inside, is_folder))
                    reason = "ignored" if is_ignored and ignored > MAX_IGNORED_FILES else ""
            if is_new and not reason:
                reason = self.allowance.admit(self._room_for(name, each, in_git), is_folder)

            if reason:
                entries[name] = self.allowance.leave_out(inside, each, reason)
                if reason == "large" and was and was[NOTE] == reason:  # an earlier launch has said so
                    del self.allowance.surprises[inside]
                if reason.startswith("large"):
                    stamps[name] = self._lasting_stamp(each)
            elif is_folder:
                folders[name] = None
            elif was and is_same:
                entries[name], stamps[name] = was, dated[name]
            elif read := self._file(directory, inside, each, in_git):
                entries[name], stamps[name] = read
            if name == ".gitignore" and stat.S_ISREG(each.st_mode) and name in entries and is_kept(entries[name]):
                ignore_file = entries[name][DIGEST]
                rules = rules.within(path, False, ignore_file)

        notes = {entry[NOTE] for entry in entries.values()}
        copied = [entry[SIZE] for entry in entries.values() if is_kept(entry) and not entry[DIGEST].startswith(BY_NAME)]
        seen: Seen = {
            "stamp": None if placeholders else self._lasting_stamp(status),
            "files": "\0".join(stamps),
            "stamps": pack_stamps(list(stamps.values())),
            "folders": folders,
            "entry": (0, 0, "", ""),
            "is_checkout": is_checkout,
            "ignore_file": ignore_file,
            "judged_by": None if notes.isdisjoint(_BY_RULES) else (rules.ignoring, rules.tracking),
            "is_partial": not notes.isdisjoint(("limit", "time")),
            "size": (len(copied), sum(copied)),
        }
        # Placeholders move the dates of a few directories at every launch, which is not worth a write.
        self.has_learned |= not known or any(
            known.get(key) != seen.get(key)
            for key in ("stamps", "judged_by", *(() if path in self._with_placeholders else ("stamp",)))
        )
        return seen, entries, rules

    def _against(self, path: str, status: os.stat_result, last_time: str, rules: "Rules") -> str:
        """The reason to leave it out. `last_time` is the reason that the same ignore rules gave before."""
        has_shrunk = last_time == "large-ignored" and status.st_size <= MAX_IGNORED_FILE_BYTES
        if last_time in _BY_RULES and not (has_shrunk or self.allowance.judges_anew or rules.tracks(path)):
            return last_time
        if stat.S_ISDIR(status.st_mode):
            return rules.against_directory(self.store, path)
        return rules.against_file(self.store, path, status.st_size)

    def _room_for(self, name: str, status: os.stat_result, in_git: str | None) -> int:
        can_link = is_large_object(in_git, name, status.st_size) and status.st_dev == os.fstat(self.store.lock).st_dev
        return status.st_size if stat.S_ISREG(status.st_mode) and not can_link else 0

    def _file(
        self, directory: int, path: str, status: os.stat_result, in_git: str | None
    ) -> "tuple[Entry, Stamp | None] | None":
        name, stamp = path.rpartition("/")[2], self._lasting_stamp(status)
        try:
            if is_large_object(in_git, name, status.st_size):
                entry = read_large_object(self.store, directory, name, status, self.thorough)
                stamp = stamp if self.thorough else None  # so that a thorough scan does compare it
            else:
                entry = read_entry(self.store, directory, name, status, self.thorough)
        except OSError as error:
            if error.errno in REPLACED:
                return None
            if error.filename != name or not isinstance(error, PermissionError):
                raise
            return self.allowance.leave_out(path, status, "unreadable"), None
        self.allowance.note_read(entry[SIZE])
        return None if in_git is not None and not is_kept(entry) else (entry, stamp)

    def _lasting_stamp(self, status: os.stat_result) -> "Stamp | None":
        """None for what changed so lately that it could change again and keep its dates."""
        tick = _JUST_NOW_NS if status.st_ctime_ns % 10**9 else COARSE_TICK_NS
        return stamp_of(status) if status.st_ctime_ns < self._began_ns - tick else None

    def _is_placeholder(self, path: str, status: os.stat_result) -> bool:
        """The sandbox makes its placeholders while a launch's scan runs, so one may not have its date or name yet."""
        if status.st_mtime_ns != PLACEHOLDER_NS:
            if status.st_ctime_ns < self._began_ns - _JUST_NOW_NS:
                return False
            if not stat.S_ISDIR(status.st_mode):
                return path.endswith(".lock") and path.rsplit(".", 2)[0] in self._placeholders
            if path not in self._placeholders:
                return False
        if not stat.S_ISDIR(status.st_mode):
            is_small = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_PLACEHOLDER_BYTES
            return is_small and (not status.st_size or _is_empty_object(path))
        try:
            return not os.listdir(path)
        except OSError:
            return False


def _is_empty_object(path: str) -> bool:
    """Whether it holds only `{}`. A seat can give a placeholder's date and size to an `.envrc` such as `. a`."""
    try:
        file = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        return error.errno == errno.ENOENT
    try:
        return os.read(file, MAX_PLACEHOLDER_BYTES).strip() in (b"", b"{}")
    finally:
        os.close(file)


def _is_temporary(name: str, in_git: str | None) -> bool:
    """Whether it belongs to a git command that is running, which a restored one would block for ever.

    A child's private git directory is temporary too. What counts of it is carried into the real one.
    """
    if in_git is None:
        return False
    if in_git.startswith("worktrees/"):
        from policies.formats.git_files import PRIVATE_FOLDER

        if name == PRIVATE_FOLDER:
            return True
    return name.endswith((".lock", "gc.pid")) or (
        in_git.startswith("objects") and name.startswith(_TEMPORARY_IN_OBJECTS)
    )
