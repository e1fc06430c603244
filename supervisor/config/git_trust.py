"""The git hooks and settings that seats left in a checkout's repositories, which wait for the user's answer."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from policies.errors import Failure
from policies.formats.git_edits import edited, settings_in
from policies.formats.git_layout import git_directories_of
from policies.world import World, repository_root
from supervisor.base.system import digest
from supervisor.config.trust import TrustRequest
from supervisor.sandbox.git_store.files import Hook
from supervisor.sandbox.git_store.logins import name_of, without_logins
from supervisor.sandbox.git_store.store import GitChanges, GitStore, stores_in


class Waiting(NamedTuple):
    store: GitStore
    changes: GitChanges

    def request(self) -> TrustRequest:
        lines = [*_setting_lines(self.changes)]
        lines += [line for name, hook in self.changes.hooks.items() for line in _hook_lines(name, hook)]
        return TrustRequest("git", Path(self.store.directory), lines, False, lines)

    def approve(self) -> None:
        try:
            with self.store:
                self.store.approve(self.changes)
                self.store.tidy_unless_in_use()
        except FileExistsError:
            raise Failure(f"git is changing the config in {self.store.directory}; run trust again") from None

    def discard(self) -> None:
        with self.store:
            self.store.discard()


def waiting_here(world: World) -> list[Waiting]:
    """In the checkout's own repository, and in each one inside it."""
    top = world.resolve(repository_root(world) or world.cwd)
    places = (top, git_directories_of(world, top)[1])
    found = []
    for store in stores_in(str(world.state)):
        if os.path.isdir(store.directory) and any(map(Path(store.directory).is_relative_to, places)):
            with store:
                store.merge()
                found.append(Waiting(store, store.waiting()))
    return sorted((each for each in found if each.changes), key=lambda each: each.store.directory)


def _setting_lines(changes: GitChanges) -> Iterator[str]:
    for name, settings in changes.settings.items():
        for key, values in settings.items():
            shown = settings_in(without_logins(edited(b"", {key: values})))
            label = f"{name}: {name_of(key)}"
            if not values:
                yield f"{label} is removed"
            for value in (value for each in shown.values() for value in each):
                yield f"{label} = {_text(b'true' if value is None else value)}"
            if shown.get(key, []) != values:
                yield f"{label} holds a password or token, which is not shown"


def _hook_lines(name: str, hook: Hook | None) -> Iterator[str]:
    if hook is None:
        yield f"hooks/{name} is removed"
    elif hook[0] == stat.S_IFLNK:
        yield f"hooks/{name} is a link to {_text(hook[1])}"
    elif b"\0" in hook[1]:
        yield f"hooks/{name} is a program of {len(hook[1]):,} bytes, with the digest {digest(hook[1])}"
    else:
        yield f"hooks/{name}:"
        yield from (f"  | {_text(line)}" for line in hook[1].removesuffix(b"\n").split(b"\n"))


def _text(data: bytes) -> str:
    """One line, so that nothing in it can pass for a line of ours."""
    text = data.decode(errors="backslashreplace").replace("\t", "    ")
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
