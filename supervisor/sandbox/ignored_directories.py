"""The directories that git ignores in a checkout, found from its own files so that deciding runs no program.

Listings stay out of a plan's proof: placeholders change them at every launch, and a large tree has thousands. The
proof has the index, the ignore files, each name that those spell out, and the directories that were found.
"""

import contextlib
import os
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Mapping
from fnmatch import filter as matching
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from policies.dispatch.worktrees import Patterns
from policies.errors import BadInput
from policies.formats.git_index import tracked_paths
from policies.formats.git_layout import git_directories_of
from policies.sandbox.build_directories import BUILD_DIRECTORIES
from policies.world import EntryKind, World, directory_from
from supervisor.sandbox import git_settings

_MAX_SEARCHED = 1000
_MAX_KEPT_FILES = 20
_MAX_TEXT_BYTES = 1 << 18
_MAX_INDEX_BYTES = 256 << 20
# They keep a directory in git whose other contents are all ignored, as with `log/*` and `!log/.keep`.
_MARKERS = {".gitignore", ".gitkeep", ".keep"}
_MAKEFILES = {"GNUmakefile", "makefile", "Makefile"}


class Ignored(NamedTuple):
    path: Path
    exists: bool
    kept: tuple[Path, ...] = ()
    """The files in it that git tracks, or does not ignore."""


class _Checkout(NamedTuple):
    """What git would go by at one directory."""

    top: Path
    tracked: list[str]
    patterns: tuple[tuple[Path, Patterns], ...]
    """With the directory from which each list counts. An earlier list overrules a later one."""

    def ignores(self, path: Path, is_directory: bool = True) -> bool:
        whole = str(path) + "/" * is_directory
        verdicts = (each.verdict(whole.removeprefix(f"{base}/")) for base, each in self.patterns)
        return next((verdict for verdict in verdicts if verdict is not None), False)

    def tracked_in(self, directory: Path) -> list[Path]:
        """The first of them, which is enough to tell if there are too many."""
        name = str(directory.relative_to(self.top))
        start = bisect_left(self.tracked, f"{name}/")
        inside = takewhile(lambda each: each.startswith(f"{name}/"), self.tracked[start : start + _MAX_KEPT_FILES + 1])
        is_submodule = self.tracked[(at := bisect_left(self.tracked, name)) : at + 1] == [name]
        return [directory] if is_submodule else [self.top / each for each in inside]


def ignored_directories(world: World, workspace: Path) -> Iterator[Ignored]:
    """The outermost ones, nearest the top first, with those that a build would make. No link is followed."""
    pending: deque[tuple[Path, _Checkout | None]] = deque([(workspace, None)])
    unrecorded = world.unrecorded()
    for _ in range(_MAX_SEARCHED):
        if not pending:
            return
        directory, checkout = pending.popleft()
        with contextlib.suppress(OSError, ValueError, BadInput):  # what cannot be read stays read-only
            if checkout and (found := _if_ignored(checkout, directory)):
                yield found
                continue
            entries = unrecorded.entries(directory)
            if ".git" in entries:
                checkout = _checkout_at(world, directory)
            if checkout and (entries.get(".gitignore") == "file" or directory == checkout.top):
                checkout = _with_ignore_file(world, checkout, directory)
            if checkout and (found := _if_only_marked(checkout, directory, entries)):
                yield found
                continue
            if checkout:
                yield from _still_to_be_made(unrecorded, checkout, directory, entries)
            pending += [
                (directory / name, checkout) for name in entries if entries[name] == "directory" and name != ".git"
            ]


def _if_ignored(checkout: _Checkout, directory: Path) -> Ignored | None:
    """A repository inside another is searched by its own rules, even if the outer one ignores it."""
    if not checkout.ignores(directory) or os.path.lexists(directory / ".git"):
        return None
    return _with_kept_files(directory, checkout.tracked_in(directory))


def _with_kept_files(directory: Path, kept: list[Path]) -> Ignored | None:
    """None unless a mount on each can keep them all read-only."""
    are_plain = all(path.resolve() == path and path.is_file() for path in kept)
    return Ignored(directory, True, tuple(kept)) if are_plain and len(kept) <= _MAX_KEPT_FILES else None


def _if_only_marked(checkout: _Checkout, directory: Path, entries: Mapping[str, EntryKind]) -> Ignored | None:
    """A directory that is not ignored itself, though all in it but a marker is."""
    markers = _MARKERS.intersection(entries)
    others = [("any new name", "file"), *(each for each in entries.items() if each[0] not in markers)]
    if not markers or directory == checkout.top:
        return None
    if not all(checkout.ignores(directory / name, kind == "directory") for name, kind in others):
        return None
    kept = [directory / name for name in markers if not checkout.ignores(directory / name, is_directory=False)]
    return _with_kept_files(directory, sorted({*kept, *checkout.tracked_in(directory)}))


def _still_to_be_made(
    world: World, checkout: _Checkout, directory: Path, entries: Mapping[str, EntryKind]
) -> Iterator[Ignored]:
    wanted = (name for sign, names in BUILD_DIRECTORIES.items() if matching(entries, sign) for name in names)
    for name in dict.fromkeys(wanted):
        path = directory / name
        if name not in entries and checkout.ignores(path) and not checkout.tracked_in(path):
            makefiles = [directory / each for each in _MAKEFILES if entries.get(each) == "file"]
            if not any(_is_made_by(_text(world, file), name) for file in makefiles):
                yield Ignored(path, False)


def _is_made_by(makefile: str, name: str) -> bool:
    """If so, `make` would take an empty directory for finished work, outside the seat too."""
    word = rf"(?<![\w./-]){re.escape(name)}/?(?![\w./-])"
    is_target = re.search(rf"(?m)^(?!\t)[^:#=\n]*{word}[^:=\n]*:(?!=)", makefile)
    return bool(is_target) and not re.search(rf"(?m)^\.PHONY *:(?:.*\\\n)*.*{word}", makefile)


def _checkout_at(world: World, top: Path) -> _Checkout:
    own, common = git_directories_of(world, top)
    configs = [text for _, text in git_settings.all_files(world, [common / "config", own / "config.worktree"])]
    hash_bytes = 32 if "sha256" in git_settings.values(configs[0], "extensions.objectformat") else 20
    # A split index keeps most of its names in a shared one.
    shared = matching(world.unrecorded().entries(own), "sharedindex.*")
    indexes = filter(None, (_dated(world, own / name, _MAX_INDEX_BYTES) for name in ("index", *shared)))
    tracked = sorted({path for index in indexes for path in tracked_paths(index, hash_bytes)})
    named = [value for text in configs for value in git_settings.values(text, "core.excludesfile")[-1:]]
    usual = directory_from(world, "XDG_CONFIG_HOME", ".config") / "git/ignore"
    files = (common / "info/exclude", git_settings.path_of(world, named[0], top) if named else usual)
    return _Checkout(top, tracked, tuple((top, Patterns(_text(world, file).splitlines())) for file in files))


def _with_ignore_file(world: World, checkout: _Checkout, directory: Path) -> _Checkout:
    file = directory / ".gitignore"
    lines = _text(world, file).splitlines() if world.resolve(file) == file else []  # git follows no link here
    for name in {line.strip("/ ") for line in lines}:
        if re.fullmatch(r"[\w.-]{1,255}", name, re.ASCII):
            world.kind(directory / name)  # so that the next launch sees a directory that has appeared
    return checkout._replace(patterns=((directory, Patterns(lines)), *checkout.patterns))


def _text(world: World, file: Path) -> str:
    return os.fsdecode((_dated(world, file, _MAX_TEXT_BYTES) or b"").removeprefix(b"\xef\xbb\xbf"))


def _dated(world: World, file: Path, limit: int) -> bytes | None:
    """A seat can have any file read here, and can read plans. So they hold its date and not its digest."""
    world.modified(file)
    return world.unrecorded().read(file, limit)
