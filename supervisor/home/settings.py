"""Settings files with two authors: the user's real home and the seat.

A role's new home also inherits from its others, but only choices that cannot run anything, such as a model or a theme.
"""

import contextlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from harness_adapters.protocol import Settings
from policies.errors import BadInput
from policies.formats.documents import Parser, decode, parse_json, parse_toml, parse_yaml
from supervisor.home.tree import HomeTree
from supervisor.storage.state import name_for

Table = dict[Any, Any]
MAX_BYTES = 128 << 20
_MISSING: Any = object()


def _write_toml(data: Table) -> str:
    import tomli_w

    return tomli_w.dumps(data)


def _write_yaml(data: Table) -> str:
    from policies.formats.yaml_loader import dump

    return dump(data)


class _Format(NamedTuple):
    parse: Parser
    write: Callable[[Table], str]


_FORMATS = {
    "json": _Format(parse_json, lambda data: json.dumps(data, indent=2, ensure_ascii=False) + "\n"),
    "toml": _Format(parse_toml, _write_toml),
    "yaml": _Format(parse_yaml, _write_yaml),
}


def parse(settings: Settings, data: bytes) -> Table | None:
    """Read a settings file. None if the seat left something else there."""
    try:
        table = _FORMATS[settings.format].parse(decode(data, settings.path), settings.path)
    except BadInput:
        return None
    return table if isinstance(table, dict) else None


def render(settings: Settings, table: Table) -> bytes:
    return _FORMATS[settings.format].write(table).encode(errors="backslashreplace")


def fingerprint(value: Any) -> Any:
    """Enough of a table to see later which keys changed, without the secrets in it."""
    if isinstance(value, dict):
        return {str(key): fingerprint(each) for key, each in value.items()}
    return None if value is _MISSING else name_for(value)


def merged(settings: Settings, before: Any, seats: Table) -> Table:
    """The seat's table, with what changed in the user's since `before` (a fingerprint) and the fixed keys."""
    table = _apply_changes(before, settings.data, seats)
    for key_path in settings.fixed:
        table = _pin(key_path, settings.data, table)
    return table


def _apply_changes(before: Any, users: Table, seats: Table) -> Table:
    before = before if isinstance(before, dict) else {}
    result = {}
    # Order can matter, as in permission rules, so a table that the user has rearranged takes their order.
    rearranged = list(before) != list(map(str, users))
    for key in {**users, **seats} if rearranged else {**seats, **users}:
        old, user, seat = before.get(str(key)), users.get(key, _MISSING), seats.get(key, _MISSING)
        if repr(fingerprint(user)) == repr(old):
            value = seat
        elif isinstance(seat, dict) and isinstance(user, dict):
            value = _apply_changes(old, user, seat)
        elif isinstance(seat, dict) and isinstance(old, dict) and user is _MISSING:
            value = _apply_changes(old, {}, seat) or _MISSING
        else:
            value = user
        if value is not _MISSING:
            result[key] = value
    return result


def _pin(key_path: tuple[str, ...], users: Table, table: Table) -> Table:
    table = dict(table)
    for key in {**table, **users} if key_path[0] == "*" else key_path[:1]:
        if len(key_path) > 1:
            inner: list[Table] = [side[key] if isinstance(side.get(key), dict) else {} for side in (users, table)]
            if (pinned := _pin(key_path[1:], *inner)) != inner[1]:
                table[key] = pinned
        elif key in users:
            table[key] = users[key]
        else:
            table.pop(key, None)
    return table


class OtherHome(NamedTuple):
    """Another home of the same role and harness."""

    same_workspace: bool
    before: Any
    """The fingerprint of the user's settings that it was last given."""


def inherited(entry: Settings, others: dict[Path, OtherHome]) -> Table:
    """`entry.data`, with what seats last chose."""
    table = entry.data
    for home in sorted(others, key=lambda each: _changed(each / entry.path)):
        with contextlib.suppress(OSError), HomeTree(home) as tree:
            data = tree.read(entry.path, MAX_BYTES) if _changed(home / entry.path) else None
            theirs = parse(entry, data) if data else None
            # Apply the user's later edits first, as that home's next launch would, so that they still win.
            current = merged(entry, others[home].before, theirs) if theirs else {}
            for key_path in (*entry.portable, *(entry.portable_here if others[home].same_workspace else ())):
                table = _with_value(table, current, key_path)
    return table


def _changed(path: Path) -> int:
    try:
        return path.lstat().st_mtime_ns
    except OSError:
        return 0


def _with_value(table: Table, source: Any, key_path: tuple[str, ...]) -> Table:
    key, *deeper = key_path
    if not isinstance(source, dict) or key not in source:
        return table
    inner = table[key] if isinstance(table.get(key), dict) else {}
    value = _with_value(inner, source[key], tuple(deeper)) if deeper else source[key]
    return table if deeper and value == inner else {**table, key: value}
