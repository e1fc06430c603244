"""Looking into checkpoints, and what differs between two."""

import os
import stat
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from supervisor.base.safe_paths import is_within
from supervisor.checkpoints.store import DIGEST, GIT, MODE, NOTE, Store, is_kept

if TYPE_CHECKING:
    from supervisor.checkpoints.store import Entry

Pair = tuple["Entry | None", "Entry | None"]


def is_folder(entry: "Entry | None") -> bool:
    """Whether it is a directory whose content the checkpoint has."""
    return bool(entry and stat.S_ISDIR(entry[MODE]) and is_kept(entry))


def is_git(entry: "Entry | None") -> bool:
    return bool(entry and entry[NOTE] == GIT)


def parents_of(path: str) -> Iterator[str]:
    """The nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


class CheckpointTree:
    """One checkpoint. Paths are absolute."""

    def __init__(self, store: Store, listing: str) -> None:
        self.store, self.listing = store, listing
        self.tops = store.listing(listing)
        self._listing_of = cache(store.listing)

    def at(self, path: str) -> "Entry | None":
        if path in self.tops or not is_within(path, *self.tops):
            return self.tops.get(path)
        parent, name = os.path.split(path)
        return self.inside(self.at(parent)).get(name)

    def inside(self, entry: "Entry | None") -> "dict[str, Entry]":
        return self._listing_of(entry[DIGEST]) if entry and is_folder(entry) else {}

    def read(self, path: str) -> bytes:
        """A regular file's bytes. Anything else reads as empty."""
        entry = self.at(path)
        return self.store.read(entry[DIGEST]) if entry and stat.S_ISREG(entry[MODE]) and is_kept(entry) else b""

    def walk(self, path: str, entry: "Entry | None") -> "Iterator[tuple[str, Entry]]":
        """This and all beneath it, a directory before its content."""
        if entry:
            yield path, entry
            for name, each in self.inside(entry).items():
                yield from self.walk(f"{path}/{name}", each)

    def left_out(self) -> "Iterator[tuple[str, Entry]]":
        for top, entry in self.tops.items():
            yield from ((path, each) for path, each in self.walk(top, entry) if not is_kept(each))


def differences(old: CheckpointTree, new: CheckpointTree) -> dict[str, Pair]:
    """A directory comes before its content, and is there itself only if it is new, gone or has another mode."""
    found: dict[str, Pair] = {}

    def compare(path: str, before: "Entry | None", after: "Entry | None") -> None:
        if before == after:
            return
        is_same_kind = before and after and stat.S_IFMT(before[MODE]) == stat.S_IFMT(after[MODE])
        if before and is_same_kind and not before[DIGEST]:
            return  # nothing is known of how it was
        if not (before and after and is_folder(before) and is_folder(after) and before[MODE] == after[MODE]):
            found[path] = before, after
        if is_same_kind and not is_folder(after):
            return
        olds, news = old.inside(before), new.inside(after)
        for name in sorted(olds.keys() | news.keys()):
            compare(f"{path}/{name}", olds.get(name), news.get(name))

    for top in sorted(old.tops.keys() | new.tops.keys()):
        compare(top, old.tops.get(top), new.tops.get(top))
    return found


def differences_in(tree: CheckpointTree, tops: list[str], wanted: "dict[str, Entry]") -> dict[str, Pair]:
    """The files beneath `tops` that are not as `wanted`. Directories are only added."""
    now = {path: entry for top in tops for path, entry in tree.walk(top, tree.at(top))}
    pairs = {path: (now.get(path), wanted.get(path)) for path in sorted(now.keys() | wanted.keys())}
    return {
        path: (old, new)
        for path, (old, new) in pairs.items()
        if old != new and not (is_folder(old) and (new is None or is_folder(new)))
    }
