"""A plan's proof: the facts that its planner read, and the check that they still hold.

The recorder and the check share these observers, so they cannot disagree on what a fact means.
"""

import marshal
import os
import stat
from _blake2 import blake2b
from _operator import attrgetter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Stamp = tuple[int, int, int, int]
    Fact = tuple[str, Any, Any]
    """An observer's name, its argument and what it saw."""

    Proof = tuple[dict[str, str | None], list[str], list[Stamp | None], bytes, list[tuple[str, Fact]]]
    """Variables by digest; paths; their stamps; the facts behind each stamp, packed; facts with no stamp."""

# Past this many moved stamps, one new plan is cheaper than comparing contents on every launch.
MAX_MOVED = 48

stamp_of: "Callable[[os.stat_result], Stamp]" = attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")
ABSENT = (FileNotFoundError, NotADirectoryError)
# The date of a sandbox's placeholders. They come and go with seats, so to a plan they are not there.
PLACEHOLDER_NS = 946_684_802 * 10**9
PROGRAM = "PATH:"
_KINDS = {stat.S_IFDIR: "directory", stat.S_IFREG: "file", stat.S_IFLNK: "link"}


def unless_placeholder(status: os.stat_result) -> os.stat_result:
    if status.st_mtime_ns == PLACEHOLDER_NS:
        raise FileNotFoundError
    return status


def digest(data: bytes) -> str:
    return blake2b(data, digest_size=12).hexdigest()


def value_of(name: str, env: dict[str, str]) -> str | None:
    """A variable, or for `PATH:x` the first `x` on PATH: terminals differ in PATH far more than in what it finds."""
    if not name.startswith(PROGRAM):
        return env.get(name)
    paths = (f"{directory}/{name.removeprefix(PROGRAM)}" for directory in env.get("PATH", "").split(":"))
    return next((path for path in paths if os.access(path, os.X_OK)), None)


def digest_of_variable(name: str, env: dict[str, str]) -> str | None:
    value = value_of(name, env)
    return None if value is None else digest(os.fsencode(value))


def read_regular(path: str, limit: int, directory: int | None = None, flags: int = 0) -> bytes | None:
    """A file's bytes, or None if it is not a regular file within `limit`. A FIFO does not block."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | flags, dir_fd=directory)
    try:
        status = unless_placeholder(os.fstat(descriptor))
        if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
            return None
        with open(descriptor, "rb", buffering=0, closefd=False) as file:
            return file.readall()
    finally:
        os.close(descriptor)


def _content(path: str, limit: int) -> str | None:
    data = read_regular(path, limit)
    return None if data is None else digest(data)


def _kind(path: str, _: None) -> str:
    mode = unless_placeholder(os.stat(path)).st_mode
    return _KINDS.get(stat.S_IFMT(mode), "other")


def _status(path: str, _: None) -> tuple[int, int]:
    status = unless_placeholder(os.stat(path))
    return status.st_uid, stat.S_IMODE(status.st_mode)


def _entries(path: str, ignore: tuple[str, ...]) -> dict[str, str]:
    unless_placeholder(os.stat(path))
    entries = {}
    for name in sorted(os.listdir(path)):
        try:
            if not name.startswith(ignore):
                mode = unless_placeholder(os.lstat(f"{path}/{name}")).st_mode
                entries[name] = _KINDS.get(stat.S_IFMT(mode), "other")
        except FileNotFoundError:
            continue
    return entries


def _link(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


def _links(path: str, names: tuple[str, ...]) -> tuple[str | None, ...]:
    return tuple([_link(f"{path}/{name}") for name in names])


def _resolved(path: str, _: None) -> str:
    return os.path.realpath(path)


_OBSERVERS: "dict[str, Callable[[str, Any], Any]]" = {
    "content": _content,
    "kind": _kind,
    "status": _status,
    "entries": _entries,
    "links": _links,
    "resolved": _resolved,
}


def observe(observer: str, path: str, argument: object) -> "Any":
    """Look at the world. Every observer says "absent" of a path that is not there."""
    try:
        return _OBSERVERS[observer](path, argument)
    except ABSENT:
        return "absent"


def facts_hold(path: str, facts: "list[Fact]") -> bool:
    return all(observe(observer, path, argument) == seen for observer, argument, seen in facts)


def still_true(proof: "Proof", env: dict[str, str]) -> bool:
    variables, paths, stamps, stamped_facts, other_facts = proof
    for name, seen in variables.items():
        if digest_of_variable(name, env) != seen:
            return False
    try:
        for path, (observer, argument, seen) in other_facts:
            if observe(observer, path, argument) != seen:
                return False
        # This loop is most of a warm launch, so it runs in C.
        now = list(map(stamp_of, map(os.stat, paths)))
        if now == stamps:
            return True
        # Harnesses touch their files on every run; what counts is what the files say.
        moved = [index for index, stamp in enumerate(stamps) if now[index] != stamp]
        if len(moved) > MAX_MOVED:
            return False
        packed = marshal.loads(stamped_facts)
        return all(facts_hold(paths[index], marshal.loads(packed[index])) for index in moved)
    except OSError:
        return False
