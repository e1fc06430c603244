"""Reading a posted form back into a document. What the user did not touch stays exactly as it was.

A field is named by its path. A list posts one value under its own name for each row, in order: the row's number
in the document that the form was made from, or another word for a new row.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from policies.config.explanation import as_text, from_text
from policies.config.item_ids import automatic_id
from policies.config.layers import FLAT_IDENTITY, Document, KeyPath, with_nested_identity
from policies.config.merge import same
from policies.config.resolver import holds_items
from policies.errors import BadInput, BadValue
from supervisor.webapp.controls import Control, top_controls


def shown(value: Any) -> str:
    """A value as its field holds it."""
    text = "\n".join(value) if isinstance(value, list) else "" if value is None else as_text(value)
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")


class Submission:
    def __init__(self, fields: Iterable[tuple[str, str]]) -> None:
        self._fields: dict[str, list[str]] = defaultdict(list)
        for name, value in fields:
            self._fields[name].append(value)
        self._names: dict[str, str] = {}
        """Each field's name, by the dotted path that a message would give its value."""

    def applied(self, document: Document, keys: Iterable[str]) -> Document:
        result, nested = dict(document), with_nested_identity(document)
        locks = list(document.get("locked") or ())
        for key in keys:
            value = self._read(top_controls()[key], key, (key,), nested.get(key))
            if not same(value, nested.get(key)):
                result = {name: each for name, each in result.items() if FLAT_IDENTITY.get(name, ("",))[0] != key}
                _put(result, key, value)
            if (key in self._fields["lock"]) != (key in locks):
                locks = [lock for lock in locks if lock != key] if key in locks else [*locks, key]
                _put(result, "locked", locks or None)
        return result

    def field_at_fault(self, error: BadInput) -> tuple[str | None, str]:
        """The field that an error is about, and what to say there."""
        if isinstance(error, BadValue):
            paths = [path for path in self._names if f"{error.key}.".startswith(f"{path}.")]
            if path := max(paths, key=len, default=None):
                inner = re.sub(r"^\.(\d+\b\.?)?", "", error.key.removeprefix(path))  # a row's number says nothing
                text = f"{inner}: {error.problem}" if inner else error.problem
                starts_with_a_word = text.partition(" ")[0].rstrip(";,:").isalpha()  # and not with an address or a key
                return self._names[path], text[:1].upper() + text[1:] if starts_with_a_word else text
        return None, str(error)

    def _text(self, name: str) -> str:
        return next(iter(self._fields[name]), "").strip()

    def _read(self, control: Control, name: str, path: KeyPath, old: Any) -> Any:
        self._names[".".join(path)] = name
        if control.widget == "group":
            new: Any = dict(old or {})
            for child in control.children:
                before = new.get(child.key)
                if not same(value := self._read(child, f"{name}.{child.key}", (*path, child.key), before), before):
                    _put(new, child.key, value)
        elif control.widget == "rows":
            new = self._rows(control.children[0], name, path, old or [])
        elif control.widget == "entries":
            new = self._entries(control.children[0], name, path, old or {})
        else:
            return self._value(control, name, old)
        return new or (None if old else old)

    def _value(self, control: Control, name: str, old: Any) -> Any:
        text = self._text(name)
        if control.widget == "flag":
            return old if bool(text) == bool(old) else bool(text) or None
        if control.widget == "lines" and control.none_differs and not text:
            return [] if self._text(f"{name}:none") else None
        if text == shown(old).strip():
            return old
        if control.widget == "lines":
            return [line.strip() for line in text.split("\n") if line.strip()] or None
        return from_text(text) if text and control.widget in ("number", "choice") else text or None

    def _rows(self, row: Control, name: str, path: KeyPath, old: list[Any]) -> list[Any]:
        by_number = {str(number): value for number, value in enumerate(old)}
        rows: list[Any] = []
        for number in dict.fromkeys(self._fields[name]):
            value = self._read(row, f"{name}.{number}", (*path, str(len(rows))), by_number.get(number)) or {}
            if holds_items(path):
                value = {"id": value.get("id") or automatic_id(value, [*rows, *old]), **value}
                value.setdefault("origin", "manual")
                self._names[".".join((*path, value["id"]))] = f"{name}.{number}"
            rows.append(value)
        return rows

    def _entries(self, entry: Control, name: str, path: KeyPath, old: Document) -> Document:
        by_number = {str(number): pair for number, pair in enumerate(old.items())}
        entries: Document = {}
        for number in dict.fromkeys(self._fields[name]):
            key, before = by_number.get(number, ("", None))
            if (typed := self._text(f"{name}.{number}:key")) != shown(key).strip():
                key = typed
            if key in entries or not (key or number in by_number):
                self._names[dotted := ".".join((*path, key))] = f"{name}.{number}:key"
                problem = "needs a name that no other entry here has"
                raise BadValue(f"{dotted}: {problem}", dotted, problem)
            value = self._read(entry, f"{name}.{number}", (*path, key), before)
            if value is not None or entry.widget in ("group", "rows"):
                entries[key] = value if value is not None else {} if entry.widget == "group" else []
        # Neither a null nor `"locked": true` is an entry, so they had no row.
        return {key: value for key, value in old.items() if isinstance(value, bool | None)} | entries


def _put(mapping: Document, key: str, value: Any) -> None:
    if value is None:
        mapping.pop(key, None)
    else:
        mapping[key] = value
