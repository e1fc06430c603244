"""A range of ports for each worktree, so that children's servers do not collide."""

import contextlib
import json
import os
import socket
import zlib
from pathlib import Path

from policies.errors import Failure
from policies.world import World
from supervisor.base.locks import Lock
from supervisor.dispatch.child_files import private_folder
from supervisor.storage.atomic import replace_entry

# Below those that Linux and macOS give to outgoing connections, and above the defaults of common servers.
_FIRST, _LAST, _EACH = 20_000, 26_999, 10


def port_variables(world: World, worktree: Path) -> dict[str, str]:
    """The worktree keeps its range for as long as its directory exists."""
    table = private_folder(world.state) / "ports.json"
    with Lock(table):
        given = {path: first for path, first in _read(table).items() if os.path.isdir(path)}
        if str(worktree) not in given:
            given[str(worktree)] = _free_range(worktree, set(given.values()))
            replace_entry(table, json.dumps(given).encode(), 0o600)
    first = given[str(worktree)]
    return {"PORT": str(first), "AGENT_COMPOSE_PORTS": f"{first}-{first + _EACH - 1}"}


def _read(table: Path) -> dict[str, int]:
    with contextlib.suppress(ValueError, TypeError, AttributeError):
        return {path: int(first) for path, first in json.loads(table.read_bytes()).items()}
    return {}


def _free_range(worktree: Path, taken: set[int]) -> int:
    """The search starts at a place that follows from the path, since other users' children are not in our table."""
    firsts = range(_FIRST, _LAST, _EACH)
    start = zlib.crc32(os.fsencode(worktree)) % len(firsts)
    for first in list(firsts[start:]) + list(firsts[:start]):
        if first not in taken and all(map(_is_free, range(first, first + _EACH))):
            return first
    raise Failure(f"no range of ports from {_FIRST} to {_LAST} is free; remove some worktrees")


def _is_free(port: int) -> bool:
    with socket.socket() as trial, contextlib.suppress(OSError):
        trial.bind(("127.0.0.1", port))
        return True
    return False
