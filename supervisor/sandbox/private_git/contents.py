"""Reading and writing a private git directory. Its refs are always files, whatever the real repository's are."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from supervisor.base.safe_paths import ParentOf, open_directory, read_plain_file
from supervisor.base.system import ABSENT, decode, digest, encode
from supervisor.sandbox.git_store.files import GitLock, put
from supervisor.sandbox.private_git.places import GitPlaces

SYMBOLIC = "ref: "
MAX_FILE_BYTES = 1 << 30
_OBJECT_ID = r"[0-9a-f]{40}|[0-9a-f]{64}"


def is_object_id(text: str | None) -> bool:
    return bool(text and re.fullmatch(_OBJECT_ID, text))


def files_beneath(path: str) -> Iterator[tuple[str, int]]:
    """Each file's path from `path`, with a descriptor of the directory that holds it."""
    try:
        top = open_directory(path)
    except OSError:
        return
    try:
        for place, _, names, directory in os.fwalk(dir_fd=top):
            yield from ((f"{place}/{name}"[2:], directory) for name in names)
    finally:
        os.close(top)


class Index(NamedTuple):
    data: bytes
    modified_ns: int
    """git trusts the dates in an index only for files that are older than the index, so a copy must not be newer."""

    @property
    def mark(self) -> str:
        return digest(self.data)


def read_index(directory: str) -> Index | None:
    try:
        modified_ns = os.lstat(f"{directory}/index").st_mtime_ns
    except ABSENT:
        return None
    data = read_plain_file(f"{directory}/index", MAX_FILE_BYTES)
    return Index(data, modified_ns) if data else None


def replace_index(directory: str, former: Index | None, index: Index) -> None:
    """Raises FileExistsError if git is changing it, or has changed it."""
    with GitLock(path := f"{directory}/index"):
        if (now := read_index(directory)) and not (former and former.data == now.data):
            raise FileExistsError(f"{path} has just been changed")
        put(path, (0o644, index.data))
        with ParentOf(path) as (parent, name):
            os.utime(name, ns=(index.modified_ns, index.modified_ns), dir_fd=parent, follow_symlinks=False)


class PrivateRefs:
    """A ref's value is an object's id, or `SYMBOLIC` and a name."""

    def __init__(self, places: GitPlaces) -> None:
        self._top, self._own = places.private, places.private_own

    def _text(self, path: str) -> str:
        return decode(read_plain_file(path, MAX_FILE_BYTES) or b"").strip()

    def _packed(self) -> dict[str, str]:
        lines = re.findall(rf"(?m)^({_OBJECT_ID}) (refs/\S+)$", self._text(f"{self._top}/packed-refs"))
        return {name: value for value, name in lines}

    def head(self) -> str:
        return self._text(f"{self._own}/HEAD")

    def value_of(self, name: str) -> str | None:
        return self._text(f"{self._top}/{name}") or self._packed().get(name)

    def branches(self) -> dict[str, str]:
        names = [f"refs/heads/{name}" for name, _ in files_beneath(f"{self._top}/refs/heads")]
        loose = {name: self._text(f"{self._top}/{name}") for name in names if not name.endswith(".lock")}
        return {name: value for name, value in (self._packed() | loose).items() if name.startswith("refs/heads/")}

    def stashes(self) -> list[str]:
        entries = [line.split(" ") for line in self._text(f"{self._top}/logs/refs/stash").split("\n")]
        return [entry[1] for entry in entries if len(entry) > 1]

    def move(self, name: str, former: str | None, value: str) -> None:
        """Raises FileExistsError if git is moving it, or has moved it."""
        path = f"{self._top}/{name}"
        os.close(open_directory(os.path.dirname(path), create=True))
        with GitLock(path):
            if self.value_of(name) != former:
                raise FileExistsError(f"{name} has just been moved")
            put(path, (0o644, encode(f"{value}\n")))

    def update(self, values: Mapping[str, str | None]) -> None:
        """Set many refs with one write. None deletes one."""
        values = {name: value for name, value in values.items() if name.startswith("refs/") and ".." not in name}
        with GitLock(path := f"{self._top}/packed-refs"):
            packed = {name: value for name, value in {**self._packed(), **values}.items() if is_object_id(value)}
            lines = [b"%s %s\n" % (encode(packed[name] or ""), encode(name)) for name in sorted(packed, key=encode)]
            put(path, (0o644, b"".join([b"# pack-refs with: sorted \n", *lines])))
            loose = {f"refs/{name}" for name, _ in files_beneath(f"{self._top}/refs")}
            for name, value in values.items():
                with contextlib.suppress(OSError):  # a ref of the child's is in the way, as `a/b` is of `a`
                    if value and value.startswith(SYMBOLIC):
                        put(f"{self._top}/{name}", (0o644, encode(f"{value}\n")))
                    elif name in loose:
                        put(f"{self._top}/{name}", None)
