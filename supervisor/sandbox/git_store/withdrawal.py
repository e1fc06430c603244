"""Taking hooks and settings out of what waits, for `undo`, and keeping them for an undo of that undo."""

import marshal
import os
from collections.abc import Callable, Collection

from policies.formats.git_edits import Key
from supervisor.sandbox.git_store.files import put
from supervisor.sandbox.git_store.store import GitChanges, GitStore, stores_in


class Withdrawal:
    """Those of these names that still wait."""

    def __init__(self, state: str, names: Collection[str]) -> None:
        self._found: list[tuple[GitStore, GitChanges]] = []
        for store in stores_in(state) if names else ():
            if os.path.isdir(store.directory) and any(name.startswith(f"{store.directory}/") for name in names):
                with store:
                    if changes := store.waiting().among(names, store.directory):
                        self._found.append((store, changes))
        self.names = [name for store, changes in self._found for name in changes.names(store.directory)]

    def carry_out(self, label: str) -> None:
        for store, changes in self._found:
            settings = {
                name: [(*key[:2], key.spelt, values) for key, values in each.items()]
                for name, each in changes.settings.items()
            }
            with store:
                put(_file(store, label), (0o600, marshal.dumps((settings, changes.hooks))))
                store.withdraw(changes)


class Reinstatement:
    """What the withdrawal with this label took."""

    def __init__(self, state: str, label: str, is_wanted: Callable[[str], bool]) -> None:
        self._found = [
            (each, _load(_file(each, label))) for each in stores_in(state) if os.path.exists(_file(each, label))
        ]
        self.names = []
        for store, changes in self._found:
            with store:
                waiting = store.waiting().names(store.directory)
            self.names += [name for name in changes.names(store.directory) if name not in waiting and is_wanted(name)]

    def carry_out(self) -> None:
        for store, changes in self._found:
            with store:
                store.offer(changes.among(self.names, store.directory))


def _file(store: GitStore, label: str) -> str:
    return f"{store.withdrawn}/{label}"


def _load(path: str) -> GitChanges:
    with open(path, "rb") as file:
        settings, hooks = marshal.load(file)
    return GitChanges({name: {Key(*row[:3]): row[3] for row in rows} for name, rows in settings.items()}, hooks)
