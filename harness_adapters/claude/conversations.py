"""What a confined Claude Code gets of the conversations and memory in the real directory."""

from pathlib import Path
from typing import Literal

from harness_adapters.claude import carrier, config
from harness_adapters.claude.carrier import BY_SESSION, HISTORY, MAX_PROJECT_NAME, OWN, PASTES, project_name
from harness_adapters.claude.declaration import config_directory
from harness_adapters.protocol import Arguments, ConversationStore, Link, Seat
from harness_adapters.shared.carried_files import store_for
from harness_adapters.shared.carrying import Carry
from policies.world import World

_CARRIED = (*BY_SESSION, PASTES)
# A subagent's memory of the user is drawn from every project, so a repository's seats keep one of their own.
_MEMORY = "agent-memory"
_REPLACED = ("projects", _MEMORY)
_CLOSED = (*_CARRIED, *config.SCRATCH, *config.EXECUTED_SCRATCH, *config.SESSIONS_OUTPUT)


def conversation_store(
    world: World, arguments: Arguments, directory: Path, checkouts: tuple[Path, ...]
) -> ConversationStore:
    real = config_directory(world)
    own = store_for(directory, real)
    places = {"real": real, "own": own}
    here = [name for name in map(project_name, (config.project_root(world), world.cwd)) if len(name) < MAX_PROJECT_NAME]
    tops = list(map(project_name, checkouts))
    folders = world.folders_starting(real / "projects", tuple(sorted(f"{top}-" for top in tops)))
    others = (real / "projects" / top for top in tops if top not in here)
    folders += [path.name for path in others if world.kind(path) == "directory" and not path.is_symlink()]
    shared = {*here, *carrier.our_projects(Carry(directory, places, checkouts), folders)}
    closed: dict[Path, Literal["directory"] | bytes | None] = {real / name: "directory" for name in _CLOSED}
    return ConversationStore(
        carrier.__name__,
        places,
        writable=tuple(f"{own.name}/{name}" for name in (OWN, *_CARRIED)),
        closed=closed | {real / HISTORY: b""},
        replaced={real / name: f"{own.name}/{name}" for name in (*_REPLACED, *config.logs(world))},
        shared=tuple(real / "projects" / name for name in sorted(shared)),
    )


def links(seat: Seat) -> list[Link]:
    """From a staged home to the conversations and memory."""
    real = config_directory(seat.world)
    own = seat.conversations and store_for(seat.conversations, real)
    return [
        Link(".claude/projects", real / "projects", create=True),
        Link(f".claude/{_MEMORY}", (own if own and seat.lacks_mounts else real) / _MEMORY, create=True),
        *(Link(f".claude/{name}", (own or real) / name, create=True) for name in _CARRIED),
        Link(f".claude/{HISTORY}", (own / OWN if own else real) / HISTORY),
    ]
