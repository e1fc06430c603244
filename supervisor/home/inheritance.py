"""What a role's new home takes from its others: choices that cannot run anything, such as a model or a theme."""

import contextlib
from pathlib import Path
from typing import Any, NamedTuple

from harness_adapters.protocol import Settings
from supervisor.home import settings
from supervisor.home.settings import Table
from supervisor.home.tree import HomeTree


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
            data = tree.read(entry.path, settings.MAX_BYTES) if _changed(home / entry.path) else None
            theirs = settings.parse(entry, data) if data else None
            # Apply the user's later edits first, as that home's next launch would, so that they still win.
            current = settings.merged(entry, others[home].before, theirs) if theirs else {}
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
