"""A plan's proof: the facts that its planner read, and the check that they still hold.

The recorder and the check share these observers, so they cannot disagree on what a fact means.
"""

import marshal
import os
import stat

from supervisor.base.cpython import attrgetter
from supervisor.base.mount_table import Disks, is_windows_drive, mount_table
from supervisor.base.system import ABSENT, checksum, decode, digest, encode, read_regular, unless_placeholder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container, Sequence
    from typing import Any, TypedDict

    Stamp = tuple[int, int, int, int]
    Fact = tuple[str, Any, Any]
    """An observer's name, its argument and what it saw."""

    Folder = tuple[bytes, bytes, bytes, bytes]
    """A directory, paths beneath it with NUL between them, their stamps, and the facts behind each stamp.

    They stay packed, because making objects of them would take longer than the check.
    """

    class Proof(TypedDict):
        variables: dict[str, str | None]
        """By checksum."""
        folders: list[Folder]
        missing: list[str]
        """Paths at which there was nothing. Most paths that a sandbox asks about are such."""
        unlisted: dict[str, dict[str, str]]
        """More such paths, by directory and lower-case name, where one listing costs less than a look at each."""
        beneath_missing: bytes
        """For each of those, the facts that hold for as long as it is missing. They too stay packed."""
        facts: list[tuple[str, Fact]]
        """All the rest."""


stamp_of: "Callable[[os.stat_result], Stamp]" = attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")
PROGRAM = "PATH:"
MAX_REFLOG_BYTES = 64 << 20
_date_of = attrgetter("st_ino", "st_ctime_ns")
_HOLDING_NO_CHECKOUTS = (".git", "node_modules", "__pycache__", "site-packages")
# Beyond this, planning once more is cheaper than listing them at every launch.
_MAX_LISTED_AGAIN = 300
_KINDS = {stat.S_IFDIR: "directory", stat.S_IFREG: "file", stat.S_IFLNK: "link"}


def value_of(name: str, env: dict[str, str]) -> str | None:
    """A variable, or for `PATH:x` the first `x` on PATH: terminals differ in PATH far more than in what it finds."""
    if not name.startswith(PROGRAM):
        return env.get(name)
    paths = (f"{directory}/{name.removeprefix(PROGRAM)}" for directory in env.get("PATH", "").split(":"))
    return next((path for path in paths if os.access(path, os.X_OK)), None)


def digest_of_variable(name: str, env: dict[str, str]) -> str | None:
    value = value_of(name, env)
    return None if value is None else checksum(encode(value))


def _content(path: str, limit: int) -> str | None:
    data = read_regular(path, limit)
    return None if data is None else digest(data)


def _kind(path: str, _: None) -> str:
    mode = unless_placeholder(os.stat(path), path).st_mode
    return _KINDS.get(stat.S_IFMT(mode), "other")


def _own_kind(path: str, _: None) -> str:
    """That it is no link, and what it is, in one call."""
    return _KINDS.get(stat.S_IFMT(unless_placeholder(os.lstat(path), path).st_mode), "other")


def _status(path: str, _: None) -> tuple[int, int]:
    status = unless_placeholder(os.stat(path), path)
    return status.st_uid, stat.S_IMODE(status.st_mode)


def _modified(path: str, _: None) -> int:
    return os.stat(path).st_mtime_ns


def _urls_with_user(path: str, _: None) -> int:
    try:
        data = read_regular(path, MAX_REFLOG_BYTES) or b""
    except ABSENT:
        return 0
    return len([rest for rest in data.split(b"://")[1:] if b"@" in rest.partition(b" ")[0].partition(b"\n")[0]])


def _entries(path: str, ignore: tuple[str, ...]) -> dict[str, str]:
    unless_placeholder(os.stat(path), path)
    entries = {}
    for name in sorted(os.listdir(path)):
        try:
            if not name.startswith(ignore):
                mode = unless_placeholder(os.lstat(entry := f"{path}/{name}"), entry).st_mode
                entries[name] = _KINDS.get(stat.S_IFMT(mode), "other")
        except FileNotFoundError:
            continue
    return entries


def _folders(path: str, starts: tuple[str, ...]) -> list[str]:
    names = sorted([name for name in os.listdir(path) if name.startswith(starts)])
    return [name for name in names if os.path.isdir(f"{path}/{name}") and not os.path.islink(f"{path}/{name}")]


def _link(path: str, _: None = None) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


def _links(path: str, names: tuple[str, ...]) -> tuple[str | None, ...]:
    return tuple([_link(f"{path}/{name}") for name in names])


def _kernel_setting(_: str, path: str) -> str:
    with open(path, "rb") as file:
        return decode(file.read().strip())


def search_for_checkouts(
    starts: list[str], known: "Container[str]", limit: int
) -> tuple[dict[str, os.stat_result], list[str], bool]:
    """List `starts` and the directories beneath that are not `known`, the nearest first and at most `limit`.

    Returns the status of each from before it was listed, those that hold a `.git`, and whether none was left out.
    """
    pending, listed, checkouts = list(starts), {}, []
    for count, directory in enumerate(pending):  # it grows as we go
        if count == limit:
            break
        try:
            listed[directory] = os.lstat(directory)
            with os.scandir(directory) as listing:
                entries = {entry.name: entry for entry in listing}
            if ".git" in entries:
                checkouts.append(directory)
            elif "CACHEDIR.TAG" in entries and "pyvenv.cfg" not in entries:  # pip clones into an environment
                continue
            folders = [each for name, each in entries.items() if name not in _HOLDING_NO_CHECKOUTS]
            pending += sorted(
                each.path for each in folders if each.is_dir(follow_symlinks=False) and each.path not in known
            )
        except OSError:
            continue
    return listed, checkouts, len(pending) <= limit


def _no_new_checkout(_: str, search: bytes) -> bool:
    """Only the directories whose dates have moved since that search are listed again, with what is new in them."""
    dates, checkouts, was_whole = marshal.loads(search)
    moved = []
    for directory, date in dates.items():
        try:
            if _date_of(os.lstat(directory)) != date:
                moved.append(directory)
        except OSError:
            continue
    _listed, found, is_whole = search_for_checkouts(moved, dates, _MAX_LISTED_AGAIN)
    return set(found).issubset(checkouts) and (is_whole or not was_whole)


def pack_search(dated: dict[str, os.stat_result | None], checkouts: list[str], is_whole: bool) -> bytes:
    """The argument of the fact that there is no new checkout. A directory with no status is listed every time."""
    return marshal.dumps(({path: each and _date_of(each) for path, each in dated.items()}, checkouts, is_whole))


def _user_namespaces(_: str, __: None) -> bool:
    from supervisor.base import kernel  # only a plan for a machine that has none asks

    return kernel.may_have_user_namespaces()


def _mounts_beneath(_: str, directories: tuple[str, ...]) -> list[str]:
    beneath = tuple([f"{directory}/" for directory in directories])
    return [mount["place"] for mount in mount_table() if mount["place"].startswith(beneath)]


def _second_mounts(_: str, paths: tuple[str, ...]) -> tuple[dict[str, list[str]], list[str]]:
    table, home = mount_table(), paths[0]
    disks, in_home = Disks(table), [mount["place"] for mount in table if mount["place"].startswith(f"{home}/")]
    found = {path: disks.other_places_of(path, with_parts=path == home) for path in (*paths, *in_home)}
    drives = [mount["place"] for mount in table if is_windows_drive(mount)]
    return {path: places for path, places in found.items() if places}, drives


_OBSERVERS: "dict[str, Callable[[str, Any], Any]]" = {
    "content": _content,
    "kind": _kind,
    "own kind": _own_kind,
    "status": _status,
    "modified": _modified,
    "urls with user": _urls_with_user,
    "entries": _entries,
    "folders": _folders,
    "links": _links,
    "link": _link,
    "kernel setting": _kernel_setting,
    "no new checkout": _no_new_checkout,
    "user namespaces": _user_namespaces,
    "mounts beneath": _mounts_beneath,
    "second mounts": _second_mounts,
}


def observe(observer: str, path: str, argument: object) -> "Any":
    """Look at the world. Every observer says "absent" of a path that is not there."""
    try:
        return _OBSERVERS[observer](path, argument)
    except ABSENT:
        return "absent"


def brief(seen: "Any") -> str:
    """What a stamped fact keeps of what it saw. Listings would be most of a plan, and are rarely looked at."""
    return checksum(ascii(seen).encode())


def facts_hold(path: str, facts: "list[Fact]") -> bool:
    return all(brief(observe(observer, path, argument)) == seen for observer, argument, seen in facts)


def pack_stamps(stamps: "Sequence[Stamp | None]") -> bytes:
    return marshal.dumps(list(stamps), 2)  # the last version in which equal values always give equal bytes


def paths_in(proof: "Proof") -> list[bytes]:
    return [folder + name for folder, names, _, _ in proof["folders"] for name in names.split(b"\0")]


def still_true(proof: "Proof", env: dict[str, str]) -> bool:
    return all(digest_of_variable(name, env) == seen for name, seen in proof["variables"].items()) and files_hold(proof)


def files_hold(proof: "Proof") -> bool:
    try:
        facts, missing = proof["facts"], proof["missing"]
        for directory, paths in proof["unlisted"].items():
            missing = missing + [paths[name] for name in paths.keys() & map(str.lower, os.listdir(directory))]
        if appeared := [path for path in missing if os.access(path, os.F_OK, follow_symlinks=False)]:
            beneath = marshal.loads(proof["beneath_missing"])
            facts = facts + [fact for path in appeared for fact in beneath[path]]
        for path, (observer, argument, seen) in facts:
            if observe(observer, path, argument) != seen:
                return False
        here = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
        try:
            return all(map(_folder_holds, proof["folders"]))
        finally:
            os.fchdir(here)
            os.close(here)
    except OSError:
        return False


def _folder_holds(folder: "Folder") -> bool:
    """This is most of a warm launch, so the loop runs in C and the kernel walks the folder's path only once."""
    directory, joined, stamps, packed = folder
    os.chdir(directory)
    names = joined.split(b"\0")
    now = list(map(stamp_of, map(os.stat, names)))
    if pack_stamps(now) == stamps:
        return True
    if not packed:
        return False
    # Harnesses touch their files on every run; what counts is what the files say.
    facts = marshal.loads(packed)
    moved = [index for index, stamp in enumerate(marshal.loads(stamps)) if now[index] != stamp]
    return all(facts_hold(decode(directory + names[index]), marshal.loads(facts[index])) for index in moved)
