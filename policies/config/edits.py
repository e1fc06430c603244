"""Changes to one scope's document, and the check that no lock defeats them."""

import copy
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from policies.config.explanation import from_text
from policies.config.item_ids import automatic_id, distinct_id, items_in
from policies.config.layers import (
    FLAT_IDENTITY,
    FORBIDDEN_KEYS,
    ConfigLayer,
    Document,
    KeyPath,
    Scope,
    layer_of,
    with_layer,
)
from policies.config.resolver import Claim, claims_of, holds_items, members, next_key, resolve
from policies.errors import BadInput, BadValue, UsageError
from policies.formats.documents import MAX_DEPTH, parse_own_json, too_deep

Change = Callable[[Document], object]
"""Alters a document in place."""
_COMMAND_PATH = re.compile(r"commands\.(?:dev|build|test|lint|typecheck|migrate|release|gate|custom\.[^.]+)")
SCHEMA_URL = "https://schemas.oxagen.sh/workspace.json"


class Locked(BadValue):
    """A lock in another file would defeat the write."""


def new_document() -> Document:
    return {"$schema": SCHEMA_URL, "version": 1}


def edited(
    layers: Sequence[ConfigLayer], scope: Scope, document: Document, change: Change, source: Path | str | None = None
) -> Document:
    """A copy of `scope`'s document with `change` made, if that is valid and no lock in `layers` defeats it."""
    before = dict(claims_of(layer_of(scope, document, source)))
    result = copy.deepcopy(document)
    change(result)
    _check_storable(result)
    layer = layer_of(scope, result, source)
    for claim, winner in _overruled(layers, layer):
        if not _said_before(before, claim):
            key, problem = ".".join(winner.path), f"{winner.lock} by {winner.layer.label}; change it there"
            raise Locked(f"{key} is {problem}", key, problem)
    return result


def _check_storable(document: Document) -> None:
    try:
        parse_own_json(json.dumps(document, ensure_ascii=False).encode().decode(), "the new value")
    except UnicodeEncodeError:
        raise BadInput("the new value is not UTF-8 text; type it again") from None
    except RecursionError:
        raise too_deep("the new value") from None


def without_overruled(layers: Sequence[ConfigLayer], scope: Scope, document: Document) -> Document:
    """A copy of a proposed document, less what a lock in `layers` would defeat."""
    result = copy.deepcopy(document)
    for path in dict.fromkeys(claim.path for claim, _ in _overruled(layers, layer_of(scope, document))):
        set_value(result, ".".join(path), None)
    return result


def _overruled(layers: Sequence[ConfigLayer], layer: ConfigLayer) -> list[tuple[Claim, Claim]]:
    """Each value of `layer` that would lose to a lock, with the winner, if it replaced its scope's layer."""
    return [(claim, winner) for claim, winner in resolve(with_layer(layers, layer)).overruled() if claim.layer is layer]


def _said_before(before: dict[KeyPath, Claim], claim: Claim) -> bool:
    """Whether the file already held this value. One that lost to a lock before must not block other writes."""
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


def set_typed(document: Document, scope: Scope, dotted: str, text: str) -> None:
    """Set a value as typed. A number where only text is valid, such as an id, stays the text."""
    value = from_text(text)
    if _COMMAND_PATH.fullmatch(dotted) and isinstance(value, str) and not value.lstrip().startswith(("[", "{")):
        value = [{"run": value}]
    if isinstance(value, int | float) and not _accepts(document, scope, dotted, value):
        value = text if _accepts(document, scope, dotted, text) else value
    set_value(document, dotted, value)


def _accepts(document: Document, scope: Scope, dotted: str, value: Any) -> bool:
    trial = copy.deepcopy(document)
    set_value(trial, dotted, value)
    try:
        layer_of(scope, trial)
    except BadInput:
        return False
    return True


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
    """Spell an identity key flat or nested, whichever the file already uses."""
    for flat, (owner, key) in FLAT_IDENTITY.items():
        if dotted in (flat, f"{owner}.{key}"):
            if key in (document.get(owner) or {}):
                return f"{owner}.{key}"
            if flat in document:
                return flat
    return dotted


def add_item(layers: Sequence[ConfigLayer], document: Document, language: str, item: Document) -> tuple[str, bool]:
    """Add or replace an item, giving it an id if it lacks one. Returns its id, and whether it replaced one."""
    others = [each for values in (document, *(layer.values for layer in layers)) for each in items_in(values)]
    name = item.get("id") or automatic_id(item, items_in(document, language), others)
    return name, put_item(document, language, {"id": name, **item})


def put_item(document: Document, language: str, item: Document) -> bool:
    """Add an item, or replace the one with its id. Returns whether it replaced one."""
    if language.strip() in ("", "locked"):
        raise UsageError(f"{language!r} cannot name a language; use one like python, english or general")
    parent = document
    for key in ("languages", language):
        parent[key] = parent.get(key) or {}
        parent = parent[key]
    items = {each["id"]: each for each in parent.get("items") or []}
    parent["items"] = list((items | {item["id"]: item}).values())
    return item["id"] in items


def remove_item(document: Document, name: str) -> None:
    """Remove the item with this id from every language."""
    for section in (document.get("languages") or {}).values():
        if isinstance(section, dict) and section.get("items"):
            section["items"] = [item for item in section["items"] if name not in (item["id"], distinct_id(item))]
