"""The queue of a repository's children. A place is a locked file, so it goes with its runner however that ends."""

import os
from pathlib import Path

from supervisor.base.locks import take_lock
from supervisor.base.system import write_all
from supervisor.dispatch.child_files import private_folder
from supervisor.dispatch.claims import in_turn
from supervisor.storage.atomic import make_private_directory
from supervisor.storage.state import name_for


class QueuePlace:
    """Its file is named by a number that rises, and is empty until the child starts."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path = path
        self.descriptor = descriptor

    @classmethod
    def take(cls, state: Path, repository: str) -> "QueuePlace":
        folder = make_private_directory(private_folder(state) / f"queue-{name_for(repository)}")
        with in_turn(folder):
            path = folder / str(max(_places(folder), default=0) + 1)
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            take_lock(descriptor)
        return cls(path, descriptor)

    def try_to_start(self, at_once: int | None) -> bool:
        """Start if fewer than `at_once` others are running or ahead. It stays true from then on."""
        with in_turn(self.path.parent):
            own, places = int(self.path.name), _places(self.path.parent)
            if not places[own]:
                before = sum(has_started or number < own for number, has_started in places.items())
                if at_once is not None and before >= at_once:
                    return False
                write_all(self.descriptor, b"started\n")
        return True

    def leave(self) -> None:
        with in_turn(self.path.parent):
            self.path.unlink(missing_ok=True)
        os.close(self.descriptor)


def _places(folder: Path) -> dict[int, bool]:
    """Whether the child in each place has started. Places that nobody holds are removed."""
    places = {}
    for path in folder.glob("[0-9]*"):
        with path.open("rb") as file:
            if take_lock(file.fileno(), shared=True):
                path.unlink()
            else:
                places[int(path.name)] = bool(file.read(1))
    return places
