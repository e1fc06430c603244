"""The git directories that git enters by itself when it is run in a checkout: its worktrees' and its submodules'."""

import os

from policies.formats.git_files import MAX_POINTER_BYTES, pointer_target
from policies.formats.git_index import submodule_paths
from supervisor.base.system import read_regular

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

CONFIGS = ("config", "config.worktree")
_MAX_INDEX_BYTES = 1 << 30


def pointed_to(file: str) -> str | None:
    """The real path that a `.git`, `gitdir` or `commondir` file names."""
    directory, _, name = file.rpartition("/")
    target = pointer_target(name, _read(file, MAX_POINTER_BYTES))
    return os.path.realpath(os.path.join(directory, os.fsdecode(target))) if target else None


def _read(path: str, limit: int) -> bytes:
    try:
        return read_regular(path, limit) or b""
    except OSError:
        return b""


def names_in(directory: str) -> list[str]:
    try:
        return os.listdir(directory)
    except OSError:
        return []


def git_directory_of(checkout: str) -> str | None:
    dot_git = f"{checkout}/.git"
    return os.path.realpath(dot_git) if os.path.isdir(dot_git) else pointed_to(dot_git)


def linked_checkouts(tops: "Iterable[str]") -> "Iterator[tuple[str, str | None]]":
    """These checkouts, their worktrees inside them and all their submodules, each with any git directory."""
    pending, seen = list(tops), set()
    inside = tuple(f"{top}/" for top in pending)
    while pending:
        if (checkout := os.path.realpath(pending.pop())) in seen:
            continue
        seen.add(checkout)
        yield checkout, (own := git_directory_of(checkout))
        if own and f"{checkout}/".startswith(inside):
            indexes = ["index", *(name for name in names_in(own) if name.startswith("sharedindex."))]
            paths = {path for name in indexes for path in submodule_paths(_read(f"{own}/{name}", _MAX_INDEX_BYTES))}
            pending += [f"{checkout}/{path}" for path in paths]
            ends = [pointed_to(f"{each}/gitdir") or "" for each in _worktrees(own)]
            pending += [os.path.dirname(end) for end in ends if end.startswith(inside)]


def _worktrees(own: str) -> list[str]:
    folder = f"{pointed_to(f'{own}/commondir') or own}/worktrees"
    return [f"{folder}/{name}" for name in names_in(folder)]


def absent_worktrees(directories: "Iterable[str]") -> dict[str, str]:
    """The checkouts that these git directories list and that are not there, by the file that names each."""
    pointers = [f"{own}/gitdir" for directory in directories for own in _worktrees(directory)]
    dot_gits = {pointer: pointed_to(pointer) for pointer in pointers}
    return {pointer: os.path.dirname(each) for pointer, each in dot_gits.items() if each and not os.path.lexists(each)}


def directories_behind(own: str) -> list[str]:
    """A checkout's git directory, the common one, and those of the other worktrees."""
    return [own, pointed_to(f"{own}/commondir") or own, *_worktrees(own)]


def linked_directories(tops: "Iterable[str]") -> list[str]:
    return [each for _, own in linked_checkouts(tops) if own for each in directories_behind(own)]
