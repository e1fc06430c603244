"""What a confined Codex gets of the conversations and memory in the real directory."""

import contextlib
from pathlib import Path
from typing import Literal

from harness_adapters.codex import carrier, config
from harness_adapters.codex.carrier import IMAGES, LOGS, OWN, ROLLOUTS
from harness_adapters.codex.declaration import codex_home
from harness_adapters.protocol import Arguments, ConversationStore, Seat
from harness_adapters.shared.carried_files import store_for
from policies.errors import BadInput
from policies.world import World

# Codex draws its memory from every project, so a repository's seats keep one of their own.
_REPLACED = (*ROLLOUTS, IMAGES, "memories", "memories_v2", "log")
_DATABASES = ("state_5", "thread_history_1", "turn_metadata_1", "logs_2", "memories_1", "goals_1", "queue_1")


def conversation_store(
    world: World, arguments: Arguments, directory: Path, checkouts: tuple[Path, ...]
) -> ConversationStore:
    real, layers = world.resolve(codex_home(world)), []
    with contextlib.suppress(BadInput, PermissionError):  # `mcp-scope` reports it
        layers = config.with_admin_layers(world, config.user_layers(world, codex_home(world), arguments))
    own, databases = store_for(directory, real), world.resolve(config.database_directory(world, layers))
    closed: dict[Path, Literal["directory"] | bytes | None] = {real / name: b"" for name in LOGS}
    return ConversationStore(
        carrier.__name__,
        {"real": real, "own": own, "databases": databases},
        writable=(f"{own.name}/{OWN}",),
        closed=closed | {real / "shell_snapshots": "directory"},
        databases=tuple(databases / name for name in _database_names(world, databases)),
        replaced={real / name: f"{own.name}/{name}" for name in (*_REPLACED, *config.logs(world))},
        variables={"CODEX_SQLITE_HOME": str(own / OWN)},
    )


def _database_names(world: World, directory: Path) -> list[str]:
    """Those of the tested version, and any others that are there."""
    known = tuple(f"{name}.sqlite" for name in _DATABASES)
    found = world.entries(directory, (*known, ".", "auth.", *LOGS))
    return [*known, *(name for name, kind in found.items() if name.endswith(".sqlite") and kind == "file")]


def own_files(seat: Seat) -> Path | None:
    """Where this seat's databases and prompt history are, unless they are the real ones."""
    return seat.conversations and store_for(seat.conversations, seat.world.resolve(codex_home(seat.world))) / OWN
