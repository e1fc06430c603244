"""One seat's checkpoints: a file of JSON lines that only grows. The first describes the seat."""

import os
import sys
import time

from supervisor.base.locks import take_lock
from supervisor.base.system import as_json, write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal, TypedDict

    from supervisor.base.plans import CheckpointPlan

    Kind = Literal["launch", "periodic", "exit", "before undo", "after undo"]

    class Checkpoint(TypedDict):
        number: int
        kind: Kind
        time_ns: int
        listing: str
        """The digest of a listing whose names are the paths of the workspace and of any git directory outside it."""


KEPT_PERIODIC = 20
INTERVAL_VARIABLE = "AGENT_COMPOSE_CHECKPOINT_SECONDS"
INTERVAL_SECONDS = 180
REMOVAL = "remove"
"""In the place of a harness, for the history that holds a removed worktree."""


def interval_in(text: str | None) -> int | None:
    """The seconds between a running seat's checkpoints, if the text gives them."""
    digits = (text or "").strip().removesuffix("s")
    return max(1, int(digits)) if digits.isdecimal() and len(digits) < 7 else None


def history_path(store: str, launch_id: str) -> str:
    return f"{store}/seats/{launch_id}"


def begin(plan: "CheckpointPlan", launch_id: str, pid: int) -> int:
    """Start a history. The seat counts as running for as long as any process holds the descriptor that is returned."""
    path, flags = history_path(plan["store"], launch_id), os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        file = os.open(path, flags, 0o600)
    except FileNotFoundError:
        from supervisor.checkpoints.store import Store

        Store(plan["store"]).make()
        file = os.open(path, flags, 0o600)
    try:
        take_lock(file, patience=1)
        write_all(file, as_json({**plan, "pid": pid}).encode())
    except OSError:
        os.close(file)
        os.unlink(path)
        raise
    return file


def append(path: str, kind: "Kind", listing: str, durable: bool = False, time_ns: int | None = None) -> None:
    file = os.open(path, os.O_WRONLY | os.O_APPEND)
    try:
        # The newline comes first, so that half a line from a full disk does not spoil the next.
        write_all(
            file, f"\n{as_json({'kind': kind, 'time_ns': time_ns or time.time_ns(), 'listing': listing})}".encode()
        )
        if durable:
            os.fsync(file)
    finally:
        os.close(file)


def start_upkeep(path: str) -> int:
    """Start `periodic` for a history, and return its PID."""
    return os.posix_spawn(sys.executable, [sys.executable, "-I", "-m", "supervisor.checkpoints.periodic", path], {})


class History:
    """Raises ValueError if the file does not describe a seat."""

    def __init__(self, path: str) -> None:
        import json

        self.path, self.launch_id = path, os.path.basename(path)
        with open(path, "rb") as file:
            self.is_held = not take_lock(file.fileno(), shared=True)
            first, *lines = file.read().split(b"\n")
        described = json.loads(first)
        self.pid: int = described.pop("pid")
        self.plan: CheckpointPlan = described
        self.plan["store"] = os.path.dirname(os.path.dirname(path))  # the home may have moved
        taken = [json.loads(line) for line in lines if line.endswith(b"}")]
        # A launch that waited for Enter took its checkpoint again.
        taken = taken[max((at for at, each in enumerate(taken) if each["kind"] == "launch"), default=0) :]
        numbered: list[Checkpoint] = [each | {"number": number} for number, each in enumerate(taken)]
        periodic = [each["number"] for each in numbered[1:] if each["kind"] == "periodic"]
        dropped = set(periodic[:-KEPT_PERIODIC])
        self.dropped = len(dropped)
        self.checkpoints = [each for each in numbered if each["number"] not in dropped]

    @property
    def exit(self) -> "Checkpoint | None":
        return next((each for each in self.checkpoints if each["kind"] == "exit"), None)

    @property
    def is_running(self) -> bool:
        return self.is_held and not self.exit


def histories_in(store: str, since_ns: int = 0) -> list[History]:
    """Those with a checkpoint, oldest first. `since_ns` passes over those that have not grown since about then."""
    found = []
    for name in os.listdir(f"{store}/seats") if os.path.isdir(f"{store}/seats") else ():
        try:
            if os.stat(path := history_path(store, name)).st_mtime_ns > since_ns - 10**9:
                found.append(History(path))
        except (FileNotFoundError, ValueError):
            continue  # its launch was given up
    return sorted((each for each in found if each.checkpoints), key=lambda each: each.checkpoints[0]["time_ns"])
