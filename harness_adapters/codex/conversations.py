"""Codex's database knows each conversation by its path through the home that it began in."""

import contextlib
from pathlib import Path

from harness_adapters.codex import admin, config
from harness_adapters.codex.declaration import (
    codex_home,
)
from harness_adapters.protocol import Arguments, Seat
from policies.errors import BadInput
from policies.world import World

# These look up an earlier conversation.
VERBS = ("resume", "fork", "archive", "unarchive", "delete")

_MAX_STEPS = 50_000_000
_TO_THE_REAL_HOME = """
UPDATE threads SET rollout_path = :real || substr(rollout_path, instr(rollout_path, :folder) + length('/.codex'))
WHERE instr(rollout_path, :homes) = 1 AND instr(rollout_path, :folder) > length(:homes)
"""


def record_real_paths(world: World, arguments: Arguments) -> bool:
    """The files are in the real home all along, but a staged one is hidden from other seats, and `gc` removes it.

    False if some may be left: Codex itself then says what it cannot resume.
    """
    import sqlite3

    real, homes = world.resolve(codex_home(world)), world.resolve(world.state / "homes")
    try:
        layers = admin.around(world, config.user_layers(world, real, arguments))
        databases = list(config.database_directory(world, layers).glob("state_*.sqlite"))
    except (BadInput, OSError):
        return False
    is_done = True
    # Seats can write here, so it may be a link to another database, or hold a trigger that never ends.
    for database in (each for each in databases if not each.is_symlink() and each.is_file()):
        address = f"{database.as_uri()}?mode=rw"
        try:
            with contextlib.closing(sqlite3.connect(address, timeout=1, uri=True)) as connection, connection:
                connection.set_progress_handler(lambda: 1, _MAX_STEPS)
                for folder in ("/.codex/sessions/", "/.codex/archived_sessions/"):
                    connection.execute(_TO_THE_REAL_HOME, {"real": str(real), "homes": f"{homes}/", "folder": folder})
        except sqlite3.Error:  # busy, or of another shape
            is_done = False
    return is_done


def watch_other_homes(seat: Seat, own: Path) -> None:
    """A plan that resumes holds only until Codex runs in another home, and so records paths through that one.

    That may be another harness's home, where `.codex` is a link to the real directory.
    """
    if not seat.arguments.has(*VERBS):
        return
    world, homes = seat.world, seat.world.state / "homes"
    # Every home has a ledger here. A nested seat's home is elsewhere, so it is never seen to be idle.
    names = [name.removesuffix(".json") for name in world.entries(homes) if name.endswith(".json")]
    if not all(_is_idle(world, homes / name) for name in names if name != own.name):
        world.distrust()


def _is_idle(world: World, home: Path) -> bool:
    """Codex keeps a folder of helpers in `tmp/arg0*` while it runs, so the date there moves with every run."""
    scratch = home / ".codex/tmp"
    try:
        if any(world.links(home, (".codex",))):  # the real `tmp` is read-only in a sandbox, so a run leaves no trace
            return False
        folders = [scratch / name for name in world.entries(scratch) if name.startswith("arg0")]
        return bool(folders) and all(world.modified(each) and not world.entries(each) for each in folders)
    except OSError:
        return False
