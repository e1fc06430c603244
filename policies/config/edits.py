"""Changes to one scope's document, and the check that no lock defeats them."""

import copy
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from policies.config.layers import FILE_NAMES, FLAT_IDENTITY, FORBIDDEN_KEYS, Document, KeyPath, Layer, Scope, layer_of
from policies.config.resolver import Claim, claims_of, holds_items, members, next_key, resolve
from policies.documents import MAX_DEPTH
from policies.errors import BadInput, UsageError

Change = Callable[[Document], object]
"""Alters a document in place."""
SCHEMA_URL = "https://schemas.oxagen.sh/workspace.json"


class Locked(BadInput):
    """A lock in another file would defeat the write."""


def new_document() -> Document:
    return {"$schema": SCHEMA_URL, "version": 1}


def edited(
    layers: Sequence[Layer], scope: Scope, document: Document, change: Change, source: Path | str | None = None
) -> Document:
    """A copy of `scope`'s document with `change` made, if that is valid and no lock in `layers` defeats it."""
    before = dict(claims_of(layer_of(scope, document, source)))
    result = copy.deepcopy(document)
    change(result)
    layer = layer_of(scope, result, source)
    ranked = sorted([*(each for each in layers if each.scope != scope), layer], key=_rank)
    for claim, winner in resolve(ranked).defeats():
        if claim.layer is layer and not _said_before(before, claim):
            raise Locked(f"{'.'.join(winner.path)} is {winner.lock} by {winner.layer.label}; change it there")
    return result


def _rank(layer: Layer) -> int:
    return list(FILE_NAMES).index(layer.scope)


def _said_before(before: dict[KeyPath, Claim], claim: Claim) -> bool:
    """A value that already lost to a lock must not block every other write to its file."""
    leaves = claims_of(claim.layer, claim.path, claim.value)
    return all(leaf in before and before[leaf].value == now.value for leaf, now in leaves)


def set_value(document: Document, dotted: str, value: Any) -> None:
    """Set a dotted path, making its parents. None removes it. A list is entered by number, or an item by its id."""
    words = _spelling(document, dotted).split(".")
    if len(words) > MAX_DEPTH:
        raise UsageError(f"a path has at most {MAX_DEPTH} parts; shorten it")
    if words[0] in FORBIDDEN_KEYS and value is not None:
        raise UsageError(f"{words[0]!r} belongs in a harness's own settings, not in this config")
    if words[0] == "consolidated" and (value is not None or words[1:]):
        raise UsageError("consolidated is generated; run agent-compose config build")
    _set(document, (), words, value)


def _set(parent: Any, path: KeyPath, words: list[str], value: Any) -> None:
    name, rest = next_key(members(path, parent), words)
    if not name:
        raise UsageError(f"{'.'.join([*path, *words])!r} is not a path; write it like vcs.branch.convention")
    key: Any = _position(parent, path, name) if isinstance(parent, list) else name
    child = parent[key] if isinstance(parent, list) else parent.get(key)
    if not rest:
        if value is not None:
            parent[key] = value
        elif isinstance(parent, list) or key in parent:
            del parent[key]
    elif isinstance(child, dict | list):
        _set(child, (*path, name), rest, value)
    elif value is not None:
        if holds_items((*path, name)):
            raise BadInput(f"this file has no item {rest[0]!r}; add it with agent-compose config add")
        if child is not None:
            raise BadInput(f"{'.'.join([*path, name])} holds a value, not keys; set it to null first")
        parent[key] = {}
        _set(parent[key], (*path, name), rest, value)


def _position(entries: list[Any], path: KeyPath, name: str) -> int:
    if name in (named := members(path, entries)):
        return entries.index(named[name])
    if name.isdecimal() and int(name) < len(entries):
        return int(name)
    raise BadInput(f"{'.'.join(path)} has no entry {name!r} in this file; set the whole list")


def _spelling(document: Document, dotted: str) -> str:
    """Identity is written in the form that the file already uses."""
    for flat, (owner, key) in FLAT_IDENTITY.items():
        if dotted in (flat, f"{owner}.{key}"):
            if key in (document.get(owner) or {}):
                return f"{owner}.{key}"
            if flat in document:
                return flat
    return dotted


def item_id(text: str) -> str:
    return re.sub(r"[\W_]+", "-", text.lower()).strip("-")[:60].rstrip("-") or "item"


def put_item(document: Document, language: str, item: Document) -> None:
    """Add an item, or replace the one with its id."""
    parent = document
    for key in ("languages", language):
        parent[key] = parent.get(key) or {}
        parent = parent[key]
    parent["items"] = list({each["id"]: each for each in [*(parent.get("items") or []), item]}.values())


def remove_item(document: Document, name: str) -> list[str]:
    """Remove the item with this id from every language, and return those languages."""
    found = []
    for language, section in (document.get("languages") or {}).items():
        items = isinstance(section, dict) and section.get("items")
        if items and any(item["id"] == name for item in items):
            section["items"] = [item for item in items if item["id"] != name]
            found.append(language)
    return found
