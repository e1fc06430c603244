"""A child's folder: who it is, its output, and how to reach its runner. No seat can open anything there.

    child.json   a `Child`, which only the holder of the folder's lock writes
    recipe       what `send` needs to start it again
    task         the prompt of a child that was queued, until it starts
    output       all that it has printed
    requests     a pipe to its runner
    message-*    messages that wait for the end of a turn

The runner holds the lock for as long as it lives.
"""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

from supervisor.base.locks import FOREVER, Lock, take_lock
from supervisor.base.system import remove_tree
from supervisor.storage.atomic import make_private_directory, replace_entry

KEPT_DAYS = 30


class Child(TypedDict):
    id: str
    """The launch id of its first turn, which its dispatch record has too."""
    name: str
    group: str
    """The name that all the attempts of one dispatch share."""
    dispatch_id: str
    agent: str
    role: str | None
    worktree: str
    branch: str
    repository: str
    """As in its records: the same for all worktrees."""
    parent_id: str | None
    launch_ids: list[str]
    """One for each turn. How a turn went is in the `SeatRecord` of that id."""
    window: str | None
    can_resume: bool
    is_interactive: bool
    """It shows a prompt of its own, at which a message can be typed."""
    is_cleaned_up: bool
    """Its own success has removed its worktree."""
    dispatched_ns: int


class RunnerRequest(TypedDict):
    """One line on the pipe. It has to stay under 512 bytes, which every system writes whole."""

    kind: Literal["stop", "hang-up", "message", "interrupt", "keys", "size"]
    keys: NotRequired[str]
    """In hexadecimal."""
    size: NotRequired[tuple[int, int]]
    """Rows and columns."""


def private_folder(state: Path | str) -> Path:
    """For the locks and passing files of all dispatches. It too is hidden from every seat."""
    return make_private_directory(Path(state, "dispatch"))


class ChildFolder:
    def __init__(self, state: Path | str, child_id: str) -> None:
        self.path = Path(state, "children", child_id)
        self.output = self.path / "output"
        self.recipe = self.path / "recipe"
        self.task = self.path / "task"
        self._pipe = self.path / "requests"

    def save(self, child: Child) -> None:
        replace_entry(self.path / "child.json", json.dumps(child).encode(), 0o600)

    def load(self) -> Child:
        child: Child = json.loads((self.path / "child.json").read_bytes())
        return child

    def has_runner(self) -> bool:
        directory = os.open(self.path, os.O_RDONLY)
        try:
            return not take_lock(directory, shared=True)
        finally:
            os.close(directory)

    @contextlib.contextmanager
    def for_runner(self) -> Iterator[tuple[int, int]]:
        """The lock and the pipe, for a new runner to inherit. Requests wait in the pipe until it is up."""
        with contextlib.suppress(FileExistsError):
            os.mkfifo(self._pipe, 0o600)
        self.output.touch(0o600)
        lock = Lock(self.path, is_directory=True)
        with lock, open(self._pipe, "r+b", buffering=0) as pipe:
            yield lock.descriptor, pipe.fileno()

    def tell_runner(self, request: RunnerRequest) -> None:
        """It is lost if there is no runner, whose child then has ended."""
        with contextlib.suppress(OSError), open(os.open(self._pipe, os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as pipe:
            os.set_blocking(pipe.fileno(), True)
            pipe.write(json.dumps(request).encode() + b"\n")

    def messages_lock(self) -> Lock:
        """A sender holds it, and so does a runner that is about to end. No message can then fall between the two."""
        return Lock(self.path / "sending", patience=FOREVER)

    def leave_message(self, text: bytes) -> None:
        replace_entry(self.path / f"message-{len(self.messages()):06}", text, 0o600)

    def messages(self) -> list[Path]:
        return sorted(self.path.glob("message-*"))

    def take_messages(self) -> list[bytes]:
        paths = self.messages()
        texts = [path.read_bytes() for path in paths]
        for path in paths:
            path.unlink()
        return texts


def all_children(state: Path | str) -> list[Child]:
    """Oldest first."""
    children = []
    for path in Path(state, "children").glob("*"):
        with contextlib.suppress(OSError, ValueError):  # it is being made or removed
            children.append(ChildFolder(state, path.name).load())
    return sorted(children, key=lambda child: child["dispatched_ns"])


def forget_old_children(state: Path | str) -> None:
    """Remove the folders of children that ended long ago and whose worktrees are gone."""
    long_ago = time.time() - KEPT_DAYS * 24 * 3600
    for path in Path(state, "children").glob("*"):
        with contextlib.suppress(OSError, ValueError):
            folder = ChildFolder(state, path.name)
            if path.stat().st_mtime < long_ago and not (
                folder.has_runner() or os.path.exists(folder.load()["worktree"])
            ):
                remove_tree(path)
