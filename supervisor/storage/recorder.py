"""The `World` that notes everything read through it, and turns those notes into a plan's proof."""

import contextlib
import marshal
import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from policies.errors import BadInput, Failure
from policies.world import MAX_FILE_BYTES, EntryKind, Kind
from supervisor.base import environment, proof, system
from supervisor.base.plans import working_directory

if TYPE_CHECKING:
    from policies.sandbox.reach import Reach
    from supervisor.base.proof import Fact, Folder, Proof, Stamp

_MAX_LINKS = 40
_MAX_SEARCHED = 10_000
_WORTH_A_FOLDER = 8
_WORTH_A_LISTING, _ENTRIES_FOR_ONE_LOOK = 12, 3
# For a folder with this many paths only the stamps are stored: planning again is cheaper than comparing contents.
_TOO_MANY = 100
# Repeating these observations costs more than comparing a stamp, so a launch repeats them only if the stamp moved.
# Facts about mounts go under a path that gets no stamp, since a mount moves no file's times.
_MOUNT_TABLE = "/proc/self/mountinfo"
_KERNEL_SETTINGS = "/proc/sys"
_WORTH_A_STAMP = ("content", "entries", "folders", "links", "modified", "urls with user")


class Recorder:
    """Reads files and variables, and notes what it saw. The planner's threads can share one."""

    def __init__(self, env: dict[str, str], cwd: Path) -> None:
        self.env = env
        self.cwd = cwd
        self.home = Path(environment.home_of(env))
        self.state = Path(environment.state_of(env))
        self.trusted = True
        self.guard(None)
        self._variables: dict[str, str | None] = {}
        self._facts: dict[str, dict[tuple[str, Any], Any]] = {}
        self._stamps: dict[str, Stamp | None] = {}
        self._checkouts: dict[Path, list[Path]] = {}

    @classmethod
    def of_caller(cls, may_be_deleted: bool = False) -> "Recorder":
        """With `may_be_deleted`, a working directory that is gone is known by the name that the shell has for it."""
        env = environment.of_user()
        if may_be_deleted and not os.stat(".").st_nlink and os.path.isabs(env.get("PWD", "")):
            os.chdir("/")
            return cls(env, Path(os.path.realpath(env["PWD"])))
        return cls(env, Path(working_directory()))

    def variable(self, name: str) -> str | None:
        self._variables[name] = proof.digest_of_variable(name, self.env)
        return proof.value_of(name, self.env)

    def variables_read(self) -> list[str]:
        return list(self._variables)

    def program(self, name: str) -> Path | None:
        found = self.variable(proof.PROGRAM + name)
        return Path(found) if found else None

    def kind(self, path: Path) -> Kind:
        kind: Kind = self._observe("kind", path)
        return kind

    def status(self, path: Path) -> tuple[int, int] | None:
        seen = self._observe("status", path)
        return None if seen == "absent" else seen

    def modified(self, path: Path) -> int:
        seen = self._observe("modified", path)
        return 0 if seen == "absent" else int(seen)

    def urls_with_user(self, log: Path) -> int:
        return int(self._observe("urls with user", log))

    def read(self, path: Path, limit: int = MAX_FILE_BYTES) -> bytes | None:
        name = str(path)
        self._check_not_planted(path)
        try:
            self._stamp(name)
            data = system.read_regular(name, limit)
        except system.ABSENT:
            self._note(name, "kind", None, "absent")
            return None
        except OSError:
            self.distrust()  # a caller may go on without the file, and no fact says when it can be read again
            raise
        self._check_not_planted(path)
        self._note(name, "content", limit, None if data is None else system.digest(data))
        if data is None:
            raise BadInput(f"{path}: not a regular file of at most {limit:,} bytes; replace or remove it")
        return data

    def entries(self, directory: Path, ignore: tuple[str, ...] = ()) -> dict[str, EntryKind]:
        seen = self._observe("entries", directory, ignore)
        return {} if seen == "absent" else dict(seen)

    def folders_starting(self, directory: Path, starts: tuple[str, ...]) -> list[str]:
        seen = self._observe("folders", directory, starts)
        return [] if seen == "absent" else list(seen)

    def checkouts_beneath(self, top: Path) -> list[Path]:
        if top not in self._checkouts:
            began_ns = time.time_ns()
            listed, found, is_whole = proof.search_for_checkouts([str(top)], (), _MAX_SEARCHED)
            dated = {
                path: each if each.st_ctime_ns < began_ns - _tick_of(each) else None for path, each in listed.items()
            }
            # A seat's placeholder for the top's `.git` comes and goes. No stamp is ever taken under this name.
            self._note(f"{top}/.", "no new checkout", proof.pack_search(dated, [str(top), *found], is_whole), True)
            self._checkouts[top] = [Path(each) for each in found if each != str(top)]
        return self._checkouts[top]

    def links(self, directory: Path, names: tuple[str, ...]) -> tuple[str | None, ...]:
        targets: tuple[str | None, ...] = self._observe("links", directory, names)
        return targets

    def link(self, place: Path | str) -> str | None:
        target: str | None = None if f"{self.cwd}/".startswith(f"{place}/") else self._observe("link", place)
        return target

    def resolve(self, path: Path) -> Path:
        """Follow links one at a time, so that paths share the facts of their common parents."""
        real, pending, followed = "", os.path.join(self.cwd, path).split("/")[::-1], 0
        while pending:
            name = pending.pop()
            if name == "..":
                real = real.rpartition("/")[0]
            elif name not in ("", "."):
                entry = f"{real}/{name}"
                target = self.link(entry)
                if target is None or followed == _MAX_LINKS:
                    real = entry
                else:
                    real, followed = "" if target.startswith("/") else real, followed + 1
                    pending += target.split("/")[::-1]
        return Path(real or "/")

    def kernel_setting(self, path: Path) -> str:
        return str(self._observe("kernel setting", _KERNEL_SETTINGS, str(path)))

    def may_have_user_namespaces(self) -> bool:
        return bool(self._observe("user namespaces", _KERNEL_SETTINGS))

    def mounts_beneath(self, directories: Sequence[Path]) -> list[Path]:
        return list(map(Path, self._observe("mounts beneath", _MOUNT_TABLE, tuple(map(str, directories)))))

    def second_mounts(self, home: Path, paths: Sequence[Path]) -> tuple[dict[Path, list[Path]], list[Path]]:
        found, drives = self._observe("second mounts", _MOUNT_TABLE, tuple(map(str, (home, *paths))))
        return {Path(path): list(map(Path, places)) for path, places in found.items()}, list(map(Path, drives))

    def wrote(self, path: Path, data: bytes) -> None:
        name = str(path)
        self._stamps[name] = None
        self._facts[name] = {("content", len(data)): system.digest(data)}

    def forget(self, *trees: Path) -> None:
        folders = tuple(f"{tree}/" for tree in trees)
        for known in list(self._facts):
            if f"{known}/".startswith(folders):
                self._facts.pop(known, None)
                self._stamps.pop(known, None)

    def distrust(self) -> None:
        self.trusted = False

    def unrecorded(self) -> "Recorder":
        twin = Recorder(self.env, self.cwd)
        twin.guard(self._reach)
        return twin

    def guard(self, reach: "Reach | None") -> None:
        """From now on, follow no link from where a seat can write to where it cannot read."""
        self._reach = reach
        self._writable = tuple(f"{path}/" for path in reach.paths("write")) if reach else ()

    def _check_not_planted(self, path: Path) -> None:
        if not self._reach or not str(path).startswith(self._writable):
            return
        real = Path(os.path.realpath(path))
        if real == path or self._reach.rule_for(path).access != "write":
            return
        if real.is_relative_to("/proc") or self._reach.rule_for(real).access in ("hidden", "private"):
            raise Failure(f"{path} is a link to {real}, which the sandbox hides; remove the link")

    def seal(self) -> "Proof":
        """Pack everything noted so far for `proof.still_true`."""
        stamped: dict[str, list[Fact]] = {}
        other: list[tuple[str, Fact]] = []
        for name, noted in list(self._facts.items()):
            facts = [(observer, argument, seen) for (observer, argument), seen in list(noted.items())]
            # A stamp says nothing of the links that lead to its file.
            other += [(name, fact) for fact in facts if fact[0] == "link" and not self._listing_shows(name, fact)]
            facts = [fact for fact in facts if fact[0] != "link"]
            if name in self._stamps:
                stamped[name] = [(observer, argument, proof.brief(seen)) for observer, argument, seen in facts]
            else:
                other += [(name, fact) for fact in facts if not self._listing_shows(name, fact)]
        other = [(name, fact) for name, fact in other if not self._add_to_parents_stamp(name, fact, stamped)]
        self._recheck_racy_stamps(stamped)
        folders: list[Folder] = []
        for folder, inside in _by_folder(list(stamped)).items():
            packed = b""
            if len(inside) < _TOO_MANY:
                packed = marshal.dumps([marshal.dumps(stamped[folder + name]) for name in inside])
            # In batches, each of which is checked in the memory that the last one used.
            for start in range(0, len(inside), _TOO_MANY):
                names = inside[start : start + _TOO_MANY]
                stamps = proof.pack_stamps([self._stamps[folder + name] for name in names])
                folders.append((os.fsencode(folder), os.fsencode("\0".join(names)), stamps, packed))
        missing, other = _by_missing_path(other)
        unlisted = _by_listing(missing)
        listed = {path for paths in unlisted.values() for path in paths.values()}
        return {
            "variables": dict(self._variables),
            "folders": folders,
            "missing": [path for path in missing if path not in listed],
            "unlisted": unlisted,
            "beneath_missing": marshal.dumps(missing),
            "facts": _with_own_kinds(other),
        }

    def _add_to_parents_stamp(self, name: str, fact: "Fact", stamped: "dict[str, list[Fact]]") -> bool:
        """No link can be made, removed or replaced without moving the stamp of its directory."""
        (observer, _, seen), (parent, _, leaf) = fact, name.rpartition("/")
        # Looked at again, since the stamp may be younger than the fact.
        if observer != "link" or parent not in stamped or proof.observe("link", name, None) != seen:
            return False
        stamped[parent].append(("links", (leaf,), proof.brief((seen,))))
        return True

    def _observe(self, observer: str, path: Path | str, argument: object = None) -> Any:
        name = "/." if str(path) == "/" else str(path)
        try:
            if observer in _WORTH_A_STAMP:
                with contextlib.suppress(*system.ABSENT):
                    self._stamp(name)
            seen = proof.observe(observer, name, argument)
        except OSError:
            self.distrust()
            raise
        self._note(name, observer, argument, seen)
        return seen

    def _stamp(self, name: str) -> None:
        """Note a file's stamp. Call it before reading, so that a change in between shows as a moved stamp."""
        if name not in self._stamps:
            status = system.unless_placeholder(os.stat(name), name)
            self._stamps[name] = None if _racy_for(status) else proof.stamp_of(status)

    def _note(self, name: str, observer: str, argument: object, seen: object) -> None:
        # The first sight is kept, so a change during planning leaves a proof that is already false.
        self._facts.setdefault(name, {}).setdefault((observer, argument), seen)

    def _listing_shows(self, name: str, fact: "Fact") -> bool:
        """Whether a recorded listing already says the same, of this path or of a missing parent."""
        observer, _, seen = fact
        listed = self._listed_kind(name)
        if observer == "link":
            return seen is None and listed not in (None, "link")
        return listed is not None and listed == seen and observer in ("kind", "status", "entries")

    def _listed_kind(self, name: str) -> str | None:
        parent, _, leaf = name.rpartition("/")
        for (observer, ignore), listing in list(self._facts.get(parent, {}).items()):
            if observer == "entries" and isinstance(listing, dict) and not leaf.startswith(ignore):
                # Where letter case is ignored, a name that is not listed may still be there.
                alike = leaf not in listing and leaf.casefold() in map(str.casefold, listing)
                return None if alike else listing.get(leaf, "absent")
        return "absent" if parent and self._listed_kind(parent) == "absent" else None

    def _recheck_racy_stamps(self, stamped: "dict[str, list[Fact]]") -> None:
        """Stamp the files that were read within a clock tick of their last change, once that tick has passed.

        Until then, a file can change again under the same stamp. One with no stamp is compared in full at each launch.
        """
        for name, facts in stamped.items():
            try:
                status = os.stat(name)
                if self._stamps[name] == proof.stamp_of(status) or (wait := _racy_for(status)) > system.TICK_NS:
                    continue
                if wait:
                    time.sleep(wait / 1e9)
                if proof.facts_hold(name, facts):
                    self._stamps[name] = proof.stamp_of(status)
            except OSError:
                continue


def _by_missing_path(
    facts: "list[tuple[str, Fact]]",
) -> "tuple[dict[str, list[tuple[str, Fact]]], list[tuple[str, Fact]]]":
    """The facts that only say that nothing is there, by their topmost missing path, and then the rest."""
    missing: dict[str, list[tuple[str, Fact]]] = {}
    rest = []
    is_there = cache(os.path.lexists)
    for name, fact in facts:
        observer, _, seen = fact
        if seen == (None if observer == "link" else "absent") and not is_there(top := name):
            while not is_there(parent := os.path.dirname(top)):
                top = parent
            missing.setdefault(top, []).append((name, fact))
        else:
            rest.append((name, fact))
    return missing, rest


def _by_listing(missing: Iterable[str]) -> dict[str, dict[str, str]]:
    """The missing paths in each directory that lacks many and holds few, such as the home."""
    groups: dict[str, dict[str, str]] = {}
    for path in missing:
        directory, name = os.path.split(path)
        if name.isascii():  # some file systems take other spellings of a name for the same
            groups.setdefault(directory, {}).setdefault(name.lower(), path)
    return {
        directory: paths
        for directory, paths in groups.items()
        if len(paths) >= _WORTH_A_LISTING
        and os.path.isdir(directory)
        and os.access(directory, os.R_OK)
        and len(os.listdir(directory)) < _ENTRIES_FOR_ONE_LOOK * len(paths)
    }


def _with_own_kinds(facts: "list[tuple[str, Fact]]") -> "list[tuple[str, Fact]]":
    """Make one fact of the two that say that a path is no link, and what it is."""
    no_links = {name for name, fact in facts if fact == ("link", None, None)}
    kinds = {name: seen for name, (observer, _, seen) in facts if observer == "kind" and name in no_links}
    rest = [(name, fact) for name, fact in facts if name not in kinds or fact[0] not in ("link", "kind")]
    return [*rest, *((name, ("own kind", None, kind)) for name, kind in kinds.items())]


def _by_folder(paths: list[str]) -> dict[str, list[str]]:
    """Group paths under the deepest directory that holds many of them, such as a folder of skills."""
    ancestors = {path: [path[: at + 1] for at in _last_slashes(path)] for path in paths}
    counts = Counter(folder for folders in ancestors.values() for folder in folders)
    groups: dict[str, list[str]] = {}
    for path, folders in ancestors.items():
        folder = next((each for each in folders if counts[each] >= _WORTH_A_FOLDER), "/")
        groups.setdefault(folder, []).append(path[len(folder) :])
    return groups


def _last_slashes(path: str) -> list[int]:
    last = path.rfind("/")
    return [last, max(path.rfind("/", 0, last), 0)]


def _tick_of(status: os.stat_result) -> int:
    return system.TICK_NS if status.st_ctime_ns % 1_000_000_000 else system.COARSE_TICK_NS


def _racy_for(status: os.stat_result) -> int:
    """Nanoseconds until a change to this file is sure to move its stamp."""
    tick = _tick_of(status)
    age = time.time_ns() - status.st_ctime_ns
    return tick - age if -tick < age < tick else 0
