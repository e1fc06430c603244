"""Three-way merge and comparison of valid config documents, by the same entries that the resolver joins."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from policies.config.layers import Document, KeyPath
from policies.config.resolver import holds_items, joins, members

Side = Literal["local", "server"]
_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode


@dataclass(frozen=True)
class ConfigDifference:
    """Two values at one path. None is an unset value, as it is in the files."""

    path: KeyPath
    first: Any
    second: Any

    @property
    def key(self) -> str:
        return ".".join(self.path)


def same(first: Any, second: Any) -> bool:
    """Equal as JSON, where 1 is not true."""
    return _canonical(first) == _canonical(second)


def merged(
    base: Document, local: Document, server: Document, prefer: Side = "local"
) -> tuple[Document, list[ConfigDifference]]:
    """Both sides' changes since `base`, and the conflicts (local value first), which went to `prefer`."""
    conflicts: list[ConfigDifference] = []

    def merge(path: KeyPath, was: Any, ours: Any, theirs: Any) -> Any:
        if same(ours, theirs) or same(was, theirs):
            return ours
        if same(was, ours):
            return theirs
        shape = _shape(path, ours, theirs)
        if shape is None:
            conflicts.append(ConfigDifference(path, ours, theirs))
            return ours if prefer == "local" else theirs
        old, left, right = (_entries(path, value) for value in (was, ours, theirs))
        values = {key: merge((*path, key), old.get(key), left.get(key), right.get(key)) for key in left | right}
        kept = {key: value for key, value in values.items() if value is not None}
        if not kept and None in (ours, theirs):
            return None
        return kept if shape is dict else list(kept.values())

    return merge((), base, local, server), conflicts


def differences(first: Any, second: Any, path: KeyPath = ()) -> Iterator[ConfigDifference]:
    """Each entry that differs between two documents."""
    if same(first, second):
        return
    if _shape(path, first, second) is None or not (first or second):
        yield ConfigDifference(path, first, second)
        return
    left, right = _entries(path, first), _entries(path, second)
    for key in left | right:
        yield from differences(left.get(key), right.get(key), (*path, key))


def _shape(path: KeyPath, *values: Any) -> type | None:
    """dict or list, if the values merge entry by entry. An item, and any other list, is one value."""
    shapes = {type(value) for value in values if value is not None}
    if shapes == {dict} and not holds_items(path[:-1]):
        return dict
    return list if shapes == {list} and (joins(path) or path == ("locked",)) else None


def _entries(path: KeyPath, value: Any) -> Document:
    return {lock: lock for lock in value or ()} if path == ("locked",) else members(path, value)
