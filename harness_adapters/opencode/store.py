"""Where a confined seat's OpenCode keeps its conversations, apart from those of other projects."""

from collections.abc import Iterator
from pathlib import Path

from harness_adapters.opencode.declaration import LOGIN_FILES, data_directory, state_directory
from harness_adapters.protocol import ConversationStore, Link
from policies.formats.git_layout import git_directories_of
from policies.world import World, repository_root

_FOLDERS = ("log", "plans", "repos", "snapshot", "storage", "tool-output")
_DATABASE = "OPENCODE_DB"


def conversation_store(world: World, directory: Path) -> ConversationStore:
    data, state = data_directory(world), state_directory(world)
    named = world.variable(_DATABASE)
    is_in_memory = named == ":memory:"
    database = data / ("opencode.db" if is_in_memory else named or "opencode.db")
    _, common = git_directories_of(world, repository_root(world) or world.cwd)
    beside = [] if database.parent == data else [Path(f"{database}{ending}") for ending in ("", "-wal", "-shm")]
    return ConversationStore(
        "harness_adapters.opencode.carrier",
        {"data": data, "state": state, "database": database, "objects": common / "objects"},
        writable=("database", "state", *_FOLDERS),
        closed=dict.fromkeys((data, state, *beside)),
        replaced={data / name: name for name in _FOLDERS} | {state: "state"},
        shared=(state / "locks",),
        # OpenCode writes these in place, and a refreshed token must reach the bare harness at once.
        shared_files={data / name: b"{}\n" for name in LOGIN_FILES if data / name not in linked_logins(world)},
        variables={}
        if is_in_memory or _has_own_data(world)
        else {_DATABASE: str(directory / "database" / database.name)},
        is_linked_when_staged=True,
    )


def linked_logins(world: World) -> list[Path]:
    data = data_directory(world)
    return [data / name for name, target in zip(LOGIN_FILES, world.links(data, LOGIN_FILES), strict=True) if target]


def _has_own_data(world: World) -> bool:
    """Whether the caller prepared a home with conversations of its own."""
    prepared = None if world.variable("XDG_DATA_HOME") else world.variable("AGENT_COMPOSE_RUNTIME_HOME")
    return bool(prepared) and world.kind(world.cwd / str(prepared) / ".local/share/opencode") != "absent"


def links(world: World, directory: Path) -> Iterator[Link]:
    """A data directory in a staged home, for where the store cannot be mounted in the real one's place."""
    for name in LOGIN_FILES:
        yield Link(f".local/share/opencode/{name}", data_directory(world) / name, firm=True)
    for name in _FOLDERS:
        yield Link(f".local/share/opencode/{name}", directory / name, firm=True)
