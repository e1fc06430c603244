"""A harness's own settings, whose shape is the harness's to check: we take what we can use."""

from collections.abc import Callable, Container
from pathlib import Path
from typing import Any

from policies.errors import BadInput
from policies.formats.documents import Parser, read_mapping
from policies.world import World


def table_at(data: Any, *keys: object) -> dict[str, Any]:
    """The mapping beneath `keys`; empty if there is anything else."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def texts_in(value: object) -> list[str]:
    """The strings of a list; empty if it is anything else."""
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def read_leniently(world: World, path: Path, parse: Parser) -> dict[str, Any]:
    """For a file that the harness passes over when it is broken or not its to read."""
    try:
        return read_mapping(world, path, parse) or {}
    except (BadInput, PermissionError):
        return {}


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """`value` with `change` applied to every string in it but the keys."""
    if isinstance(value, dict):
        return {key: with_texts(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [with_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def other_keys(table: dict[str, Any], known: Container[str]) -> tuple[str, ...]:
    """The keys that say something and are not among `known`."""
    return tuple(str(key) for key, value in table.items() if key not in known and value not in (None, "", [], {}))
