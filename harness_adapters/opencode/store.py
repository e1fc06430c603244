"""Where a confined seat's OpenCode keeps its conversations, apart from those of other projects."""

from collections.abc import Iterator
from pathlib import Path

from harness_adapters.opencode.declaration import LOGIN_FILES, data_directory, state_directory
from harness_adapters.protocol import ConversationStore, Link, Login
from harness_adapters.shared.users_files import is_users
from policies.formats.git_layout import git_directories_of
from policies.world import World, repository_root

_FOLDERS = ("log", "plans", "repos", "snapshot", "storage", "tool-output")
_COPIES = ".opencode-logins"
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
        logins=tuple(_logins(world)),
        variables={}
        if is_in_memory or _has_own_data(world)
        else {_DATABASE: str(directory / "database" / database.name)},
    )


def _logins(world: World) -> Iterator[Login]:
    data = world.resolve(data_directory(world))
    providers, servers = (Login(f"{_COPIES}/{name}", data / name, mounted_at=data / name) for name in LOGIN_FILES)
    # With a `wellknown` login OpenCode loads config from that address.
    for login in (providers._replace(keys=("*",), obeyed_types=("wellknown",)), servers._replace(server_keys=("{}",))):
        # Seats can write a workspace, and so make a link there lead anywhere.
        if not any(world.links(data, (login.real.name,))) or _leads_past_the_workspace(world, login.real):
            yield login._replace(real=world.resolve(login.real))


def _leads_past_the_workspace(world: World, link: Path) -> bool:
    (target,) = world.links(link.parent, (link.name,))
    return is_users(world, world.resolve((link.parent / str(target)).parent) / Path(str(target)).name)


def _has_own_data(world: World) -> bool:
    """Whether the caller prepared a home with conversations of its own."""
    prepared = None if world.variable("XDG_DATA_HOME") else world.variable("AGENT_COMPOSE_RUNTIME_HOME")
    return bool(prepared) and world.kind(world.cwd / str(prepared) / ".local/share/opencode") != "absent"


def links(home: Path, directory: Path) -> Iterator[Link]:
    """A data directory in a staged home, for where the store cannot be mounted in the real one's place."""
    for name in LOGIN_FILES:
        yield Link(f".local/share/opencode/{name}", home / _COPIES / name, firm=True)
    for name in _FOLDERS:
        yield Link(f".local/share/opencode/{name}", directory / name, firm=True)
