"""Which of git's settings are the user's own, and which a seat may have written.

Each launch records the directories that its seat can write, with the files that are pinned in them. A file that no
seat could ever write is the user's as it stands. Of any other, only what it held before that counts, or what the user
has approved since.
"""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from policies.git_access.remotes import Settings, names_a_remote
from policies.sandbox.reach import Reach, ancestors
from policies.world import World
from supervisor.base import seats_remotes
from supervisor.storage.atomic import make_private_directory, replace_entry
from supervisor.storage.state import name_for, read_object


class Source(NamedTuple):
    """Settings that are believed or doubted together, since one file can include the others."""

    name: tuple[str, str]
    """Its repository and its scope."""
    files: Sequence[Path]
    settings: Settings
    is_checked_in: bool = False
    """A seat in any worktree can commit to it, so no pin protects it."""


def folder_of(world: World) -> Path:
    return Path(seats_remotes.folder_in(str(world.state)))


def store(path: Path, value: object) -> bytes:
    data = json.dumps(value).encode()
    if not path.is_file() or path.read_bytes() != data:
        make_private_directory(path.parent)
        replace_entry(path, data, 0o600)
    return data


def leftovers(world: World) -> Iterator[Path]:
    """Copies of settings whose repository is gone. They may hold a password."""
    for pattern in ("*.settings", "*.repositories"):
        for path in folder_of(world).glob(pattern):
            if not os.path.lexists(read_object(world, path).get("of", "")):
                yield path


def record_writable(world: World, reach: Reach, *, pins_hold: bool) -> None:
    """Call it before a seat gets the reach. Lines are only added, so that launches at the same moment lose nothing."""
    pinned = reach.paths("pinned") if pins_hold else []
    for directory in reach.paths("write"):
        now = {str(file) for file in pinned if directory in ancestors(file)}
        before = _always_pinned(world, directory)
        if before is None or not before <= now:
            make_private_directory(folder_of(world))
            with _record_of(world, directory).open("a") as record:
                record.write(f"{json.dumps(sorted(now))}\n")


def _record_of(world: World, directory: Path) -> Path:
    return folder_of(world) / f"{name_for(str(directory))}.writable"


def _always_pinned(world: World, directory: Path) -> set[str] | None:
    """None if no seat was ever able to write in the directory."""
    try:
        return set.intersection(
            *(set(json.loads(line)) for line in _record_of(world, directory).read_text().split("\n")[:-1])
        )
    except FileNotFoundError:
        return None
    except (ValueError, TypeError):
        return set()


def _use_of(setting: Sequence[str]) -> tuple[str, str, str]:
    """A setting less its subsection, so that a renamed remote is still the user's."""
    key, value = setting
    return key.partition(".")[0], key.rpartition(".")[2], value


class Provenance:
    def __init__(self, world: World, *, remember: bool) -> None:
        self._world = world
        self._remember = remember
        self._pinned: dict[Path, set[str] | None] = {}
        self.doubted: list[tuple[Source, Settings]] = []
        """Each source that differs from what is believed of it, with that."""

    def users_own(self, source: Source) -> Settings:
        note = self._note_of(source)
        known = read_object(self._world.unrecorded(), note)
        files = [*source.files, *map(Path, known.get("files", ()))]
        before: Settings = known.get("settings", [])
        if any(self._was_writable(file, source.is_checked_in) for file in files):
            return self._believe(source, before)
        known_uses = set(map(_use_of, before))
        now = [each for each in source.settings if _use_of(each) in known_uses or not self._is_marked(source, each)]
        if self._remember and (now or known):
            self._store(source, now)
        return self._believe(source, now)

    def all_ever_stated(self, source: Source) -> Settings:
        """For limits, which a seat must not lift by deleting them from a file."""
        before = read_object(self._world.unrecorded(), self._note_of(source)).get("settings", [])
        now = [*source.settings, *(each for each in before if each not in source.settings)]
        if self._remember and any(each not in before for each in now):
            self._store(source, now)
        return self._believe(source, now)

    def _believe(self, source: Source, believed: Settings) -> Settings:
        if believed != source.settings:
            self._world.modified(self._note_of(source))  # so that an approval shows in the next launch
            self.doubted.append((source, believed))
        return believed

    def approve(self, source: Source) -> None:
        for setting in source.settings:
            for mark in self._marks(source, setting):
                mark.unlink(missing_ok=True)
        self._store(source, source.settings)

    def _store(self, source: Source, settings: Settings) -> None:
        note = {"of": source.name[0], "files": list(map(str, source.files)), "settings": settings}
        store(self._note_of(source), note)

    def _note_of(self, source: Source) -> Path:
        return folder_of(self._world) / f"{name_for(source.name)}.settings"

    def _is_marked(self, source: Source, setting: Sequence[str]) -> bool:
        return any(map(Path.exists, self._marks(source, setting)))

    def _marks(self, source: Source, setting: Sequence[str]) -> list[Path]:
        key, value = setting
        files = map(os.path.realpath, source.files if names_a_remote(key) else ())
        return [Path(seats_remotes.mark_of(str(self._world.state), file, os.fsencode(value))) for file in files]

    def _was_writable(self, file: Path, despite_pins: bool) -> bool:
        real = Path(os.path.realpath(file))
        for directory in {*ancestors(Path(os.path.abspath(file))), real, *ancestors(real)}:
            if directory not in self._pinned:
                self._pinned[directory] = _always_pinned(self._world, directory)
            if (pinned := self._pinned[directory]) is not None and (despite_pins or str(real) not in pinned):
                return True
        return False
