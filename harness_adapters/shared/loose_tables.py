"""A harness's own settings, whose shape is the harness's to check: we take what we can use."""

from collections.abc import Callable, Container, Iterable
from pathlib import Path
from typing import Any

from policies.errors import BadInput
from policies.formats.documents import Parser, read_mapping
from policies.world import World

Table = dict[str, Any]


def table_at(data: Any, *keys: object) -> Table:
    """The mapping beneath `keys`; empty if there is anything else."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def texts_in(value: object) -> list[str]:
    """The strings of a list; empty if it is anything else."""
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def read_leniently(world: World, path: Path, parse: Parser) -> Table:
    """For a file that the harness passes over when it is broken or not its to read."""
    try:
        return read_mapping(world, path, parse) or {}
    except (BadInput, PermissionError):
        return {}


def mentions(world: World, paths: Iterable[Path], keys: Iterable[str]) -> bool:
    """Whether one of these files may hold one of `keys`. False is certain, and costs no parsing."""
    try:
        text = b"".join(world.read(path) or b"" for path in paths)
    except (BadInput, OSError):
        return True
    return any(word.encode() in text for word in (*keys, "\\u", "\\U", "\\x"))  # an escape can spell any key


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """`value` with `change` applied to every string in it but the keys."""
    if isinstance(value, dict):
        return {key: with_texts(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [with_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def other_keys(table: Table, known: Container[str]) -> tuple[str, ...]:
    """The keys that say something and are not among `known`."""
    return tuple(str(key) for key, value in table.items() if key not in known and value not in (None, "", [], {}))
