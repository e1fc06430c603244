"""Codex's database knows each conversation by its path through the home that it began in."""

import contextlib
from pathlib import Path

_MAX_STEPS = 50_000_000
_TO_THE_REAL_HOME = """
UPDATE threads SET rollout_path = :real || substr(rollout_path, instr(rollout_path, :folder) + length('/.codex'))
WHERE instr(rollout_path, :homes) = 1 AND instr(rollout_path, :folder) > length(:homes)
"""


def record_real_paths(databases: Path, homes: Path, real: Path) -> None:
    """The files are in `real` all along, but a staged home is hidden from other seats, and `gc` removes it."""
    import sqlite3

    for database in databases.glob("state_*.sqlite"):
        # Seats can write here, so it may be a link to another database, or hold a trigger that never ends.
        if database.is_symlink() or not database.is_file():
            continue
        with (
            contextlib.suppress(sqlite3.Error),  # busy, or of another shape: Codex itself says what it cannot resume
            contextlib.closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", timeout=1, uri=True)) as connection,
            connection,
        ):
            connection.set_progress_handler(lambda: 1, _MAX_STEPS)
            for folder in ("/.codex/sessions/", "/.codex/archived_sessions/"):
                connection.execute(_TO_THE_REAL_HOME, {"real": str(real), "homes": f"{homes}/", "folder": folder})
