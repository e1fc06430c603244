"""A repository's layer: what its seats have written in their homes. It imports built-in modules only.

    layers/NAME/root/...         what ended seats wrote, at its full path; a lower directory of every overlay
    layers/NAME/next-N/          the next generation of `root`, while a merge is at work on it
    layers/NAME/seats/ID/N/      one running seat's upper directory for its Nth overlay
    layers/NAME/discarded/       what waits to be removed
    layers/NAME/repository       whose layer it is; its date is that of the last use

Two live overlays must not share an upper directory, so each seat has its own, which is merged when it has ended.
`NAME` is locked to start a seat (shared) or to trim the layer, `seats` to change `root`, and `ID` by the seat's keeper.
"""

import marshal
import os
import time

from policies.errors import Failure
from supervisor.base.locks import take_lock
from supervisor.base.system import ABSENT, read_regular, write_new

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    class Overlay(TypedDict):
        path: str
        shows_real: bool
        """The user's own directory is a lower one. It is not for the top of the home."""
        shows_layer: bool
        """It is not in a workspace, where another worktree's seat could have left files in its own home."""
        holds_programs: bool
        is_kept: bool
        databases: list[str]

    class Writes(TypedDict):
        """What a merge must know of a seat's upper directories."""

        pid: int
        started: bytes | None
        """What `start_of` said of the process."""
        boot: bytes
        began_ns: int
        overlays: list[Overlay]
        settings: str
        """The directory of settings that was the topmost lower one."""
        seat_directory: str
        """Where the seat's saved files are kept."""
        git_directories: list[str]
        """They list the worktrees that the seat may have had in its home."""


WRITES = "writes"
INSTALLS = "installs"
REPOSITORY = "repository"
NEXT = "next-"
TAKEN = f"{NEXT}0"
"""The name of `root` while it is changed with no seat running."""
SERVER_MARK = ".mcp-"
"""Each MCP server has a layer of its own, `layers/NAME.mcp-SERVER`."""
CACHES_SUFFIX = "-caches"
"""Seats without overlays have their caches in `layers/NAME-caches`."""
# The most that a launch waits for earlier seats' writes. After that it starts with what is there.
_CATCH_UP_SECONDS = 5


def join_layer(
    layer: str, seat_directory: str, overlays: "list[Overlay]", settings: str, git_directories: list[str]
) -> tuple[str, int]:
    """Make this seat's directory in the layer. Returns it, and a lock on it for the keeper to hold."""
    os.makedirs(f"{layer}/seats", 0o700, exist_ok=True)
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    _catch_up(layer)
    lock = os.open(layer, os.O_RDONLY | os.O_DIRECTORY)
    try:
        if not take_lock(lock, shared=True, patience=_CATCH_UP_SECONDS):
            raise Failure(f"`acompose gc` is holding {layer}; let it finish or end it")
        os.makedirs(own := f"{layer}/seats/{os.path.basename(seat_directory)}", 0o700)
        take_lock(held := os.open(own, os.O_RDONLY | os.O_DIRECTORY))
        writes: Writes = {
            "pid": os.getpid(),
            "started": start_of(os.getpid()),
            "boot": this_boot(),
            "began_ns": time.time_ns(),
            "overlays": overlays,
            "settings": settings,
            "seat_directory": seat_directory,
            "git_directories": git_directories,
        }
        write_new(f"{own}/{WRITES}", marshal.dumps(writes), 0o600)  # type: ignore[arg-type]
    finally:
        os.close(lock)
    if os.access(f"{layer}/{TAKEN}", os.F_OK) and time.monotonic() < deadline:  # a seat has ended since
        _merge(layer, deadline - time.monotonic())
    return own, held


def seats_in(layer: str) -> "dict[str, Writes]":
    """The directory of each seat that is running or is not yet merged, the earliest first."""
    found: dict[str, Writes] = {}
    for name in names_in(f"{layer}/seats"):
        try:
            with open(f"{layer}/seats/{name}/{WRITES}", "rb") as file:
                found[f"{layer}/seats/{name}"] = marshal.loads(file.read())
        except (*ABSENT, EOFError, ValueError):
            continue  # it is starting, or was killed then
    return dict(sorted(found.items(), key=lambda item: item[1]["began_ns"]))


def names_in(directory: str) -> list[str]:
    try:
        return os.listdir(directory)
    except ABSENT:
        return []


def this_boot() -> bytes:
    return read_regular("/proc/sys/kernel/random/boot_id", 100) or b""


def start_of(pid: int) -> bytes | None:
    """When a process started, which tells it from a later one with its id. None once it has ended."""
    try:
        state, *fields = (read_regular(f"/proc/{pid}/stat", 4096) or b"").rpartition(b")")[2].split()
    except (OSError, ValueError):
        return None
    return None if state in b"ZX" else fields[18]


def is_running(writes: "Writes") -> bool:
    """It goes by the process, since a seat can outlive its keeper."""
    return start_of(writes["pid"]) == writes["started"] and writes["boot"] == this_boot()


def _catch_up(layer: str) -> None:
    """Get what a seat that has just ended wrote, and lose a seat's install of what the user has since installed."""
    if not all(map(is_running, seats_in(layer).values())) or any(map(os.path.lexists, installs_in(layer))):
        _merge(layer, _CATCH_UP_SECONDS)


def _merge(layer: str, patience: float) -> None:
    from supervisor.sandbox import layer_merging

    try:
        layer_merging.bring_up_to_date(layer, patience=patience, must_finish=False)
    except OSError:
        pass  # the writes stay where they are, for a later merge


def installs_in(layer: str) -> list[str]:
    """What seats have added among the user's programs. Each path ends with a NUL, so one that was cut is left out."""
    try:
        with open(f"{layer}/{INSTALLS}", "rb") as file:
            return [os.fsdecode(path) for path in file.read().split(b"\0")[:-1]]
    except ABSENT:
        return []


def note_use(layer: str, repository: str) -> None:
    """Record the repository, and where its disk is mounted: `gc` must tell a deleted one from an unplugged disk."""
    disk = repository
    while not os.path.ismount(disk):
        disk = os.path.dirname(disk)
    os.makedirs(layer, 0o700, exist_ok=True)
    write_new(staged := f"{layer}/{REPOSITORY}.{os.urandom(4).hex()}", os.fsencode(f"{repository}\0{disk}"), 0o600)
    os.replace(staged, f"{layer}/{REPOSITORY}")


def repository_of(layer: str) -> tuple[str, str]:
    """What `note_use` recorded. Both are empty until a seat has ended."""
    try:
        repository, _, disk = os.fsdecode(read_regular(f"{layer}/{REPOSITORY}", 1 << 16) or b"").partition("\0")
    except ABSENT:
        return "", ""
    return repository, disk
