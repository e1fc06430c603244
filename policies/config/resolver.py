"""Merging layers into one config, with the provenance of every value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from policies.config.item_ids import distinct_id, share_id_by_chance
from policies.config.layers import CATEGORIES, ConfigLayer, Document, KeyPath, canonical
from policies.formats.documents import validate
from policies.sandbox.limits import LIMITS

if TYPE_CHECKING:
    from policies.config.schema import WorkspaceConfig

Lock = Literal["locked", "enforced"]
_SOURCES = (("sources", "workspace"), ("sources", "user"))
DENIALS = ("mcp.deny", *(f"sandbox.{key}" for key, limit in LIMITS.items() if limit.is_denial))
"""The keys of `launch` whose lists add up over scopes."""
_DENIAL_PATHS = {("launch", *key.split(".")) for key in DENIALS}


class Claim(NamedTuple):
    """What one layer says at one path."""

    layer: ConfigLayer
    path: KeyPath
    value: Any
    lock: Lock | None


class Provenance(NamedTuple):
    winner: Claim
    shadowed: tuple[Claim, ...]

    @property
    def reason(self) -> str:
        label = self.winner.layer.label
        return f"{self.winner.lock} by {label}" if self.winner.lock else f"most specific: {label}"


@dataclass(frozen=True)
class Resolution:
    """What the files say. A checkout's `launch` and `worktrees.setup` still need trust before they are obeyed."""

    layers: tuple[ConfigLayer, ...]
    data: Document
    leaves: dict[KeyPath, Provenance]
    """A member of a joined list is a leaf of its own, under its id or its text."""

    @cached_property
    def config(self) -> "WorkspaceConfig":
        from policies.config.schema import WorkspaceConfig

        return validate(WorkspaceConfig, self.data, "the resolved config")

    def find(self, dotted: str) -> tuple[KeyPath, Any] | None:
        """The value at a dotted path, and that path with each list number of a joined list replaced by its key."""
        path: KeyPath = ()
        value: Any = self.data
        words = canonical(dotted).split(".")
        while words:
            children = members(path, value)
            if isinstance(value, list) and words[0] not in children and words[0].isdecimal():
                keys = list(children) or [str(number) for number in range(len(value))]
                if int(words[0]) >= len(keys):
                    return None
                key, value, words = keys[int(words[0])], value[int(words[0])], words[1:]
            else:
                key, words = next_key(children, words)
                if key not in children:
                    return None
                value = children[key]
            path = (*path, key)
        return path, value

    def leaf_over(self, path: KeyPath) -> Provenance | None:
        """The leaf that `path` is, or lies inside."""
        return next((self.leaves[path[:end]] for end in range(len(path), 0, -1) if path[:end] in self.leaves), None)

    def leaves_under(self, path: KeyPath) -> dict[KeyPath, Provenance]:
        return {leaf: provenance for leaf, provenance in self.leaves.items() if leaf[: len(path)] == path}

    def explain(self, dotted: str) -> list[Provenance]:
        """The provenance of the leaf at a dotted path, or of every leaf beneath it."""
        found = self.find(dotted)
        if found is None:
            return []
        path, _ = found
        provenance = self.leaf_over(path)
        return [provenance] if provenance else list(self.leaves_under(path).values())

    def overruled(self) -> Iterator[tuple[Claim, Claim]]:
        """Each value that loses to a different, locked one, and that winner."""
        for path, provenance in self.leaves.items():
            winner = provenance.winner
            for claim in provenance.shadowed if winner.lock else ():
                if claim.path != path or claim.value != winner.value:
                    yield claim, winner


def resolve(layers: Sequence[ConfigLayer]) -> Resolution:
    """Merge `layers`, which come in lock order: org, user, workspace, repo."""
    leaves: dict[KeyPath, Provenance] = {}
    data = _merge((), [(layer, layer.values) for layer in layers], (), leaves) if layers else {}
    return Resolution(tuple(layers), data, leaves)


def next_key(children: Document, words: list[str]) -> tuple[str, list[str]]:
    """Take one key from a split path. A key that exists may hold dots, as `Node.js` does."""
    end = next((end for end in range(len(words), 1, -1) if ".".join(words[:end]) in children), 1)
    return ".".join(words[:end]), words[end:]


def holds_items(path: KeyPath) -> bool:
    return len(path) == 3 and path[0] == "languages" and path[2] == "items"


def joins(path: KeyPath) -> bool:
    """Whether the lists at `path` add up over scopes. Any other list is one value."""
    sources = path == ("sources", "scan") or (len(path) == 3 and path[:2] in _SOURCES and path[2] in CATEGORIES)
    return sources or holds_items(path) or path in _DENIAL_PATHS


def members(path: KeyPath, value: Any) -> Document:
    """The children of a mapping or a joined list, by key."""
    if isinstance(value, dict):
        return value
    if not _is_joined(path, value):
        return {}
    return {member["id"] if holds_items(path) else member: member for member in value}


def _is_joined(path: KeyPath, value: Any) -> bool:
    return isinstance(value, list) and joins(path)


def _branches(path: KeyPath, value: Any) -> bool:
    return (isinstance(value, dict) and not holds_items(path[:-1])) or _is_joined(path, value)


def _lock(layer: ConfigLayer, path: KeyPath, value: Any) -> Lock | None:
    # A list is one value, so a locked entry locks all of it.
    entries = [entry for entry in (value if isinstance(value, list) else [value]) if isinstance(entry, dict)]
    if layer.locks(path) or any(entry.get("locked") is True for entry in entries):
        return "locked"
    return "enforced" if holds_items(path[:-1]) and value.get("enforced") is True else None


def claims_of(layer: ConfigLayer, path: KeyPath = (), value: Any = None) -> Iterator[tuple[KeyPath, Claim]]:
    """Each leaf of one layer, or of its `value` at `path`."""
    value = value if path else layer.values
    if _branches(path, value):
        for key, child in members(path, value).items():
            yield from claims_of(layer, (*path, key), child)
    else:
        yield path, Claim(layer, path, value, _lock(layer, path, value))


def _merge(
    path: KeyPath, said: list[tuple[ConfigLayer, Any]], displaced: tuple[Claim, ...], leaves: dict[KeyPath, Provenance]
) -> Any:
    """Merge what the layers say at `path`, and note each leaf's provenance in `leaves`.

    `displaced` are values that would have replaced a parent of `path`, and lost.
    """
    shapes = [type(value) if _branches(path, value) else None for _, value in said]
    if None in shapes or len(set(shapes)) > 1:
        locks = [next((c.lock for _, c in claims_of(layer, path, value) if c.lock), None) for layer, value in said]
        claims = [Claim(layer, path, value, lock) for (layer, value), lock in zip(said, locks, strict=True)]
        best = next((index for index, lock in enumerate(locks) if lock), len(said) - 1)
        if shapes[best] is None:
            leaves[path] = Provenance(claims[best], (*claims[:best], *claims[best + 1 :], *displaced))
            return claims[best].value
        displaced += tuple(claim for claim, shape in zip(claims, shapes, strict=True) if shape != shapes[best])
        said = [each for each, shape in zip(said, shapes, strict=True) if shape == shapes[best]]
    by_key: dict[str, list[tuple[ConfigLayer, Any]]] = {}
    for layer, value in said:
        for key, child in members(path, value).items():
            if holds_items(path) and any(share_id_by_chance(child, other) for _, other in by_key.get(key, ())):
                lock = {"locked": True} if layer.locks((*path, key)) else {}
                key = distinct_id(child)
                child = child | lock | {"id": key}
            by_key.setdefault(key, []).append((layer, child))
    merged = {key: _merge((*path, key), children, displaced, leaves) for key, children in by_key.items()}
    return merged if all(isinstance(value, dict) for _, value in said) else list(merged.values())
