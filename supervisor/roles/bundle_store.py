"""A bundle's files on disk: written beside their place, renamed into it, and repaired there."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path

from policies.roles.composition import Content, Tree
from supervisor.base.locks import Lock
from supervisor.base.system import read_regular, write_new
from supervisor.roles.skill_trees import MAX_BUNDLE_BYTES
from supervisor.storage.atomic import replace_entry, stage_name


def store(directory: Path, files: Tree) -> bool:
    """Make `directory` hold `files`. True if it already did, if only because another launch was quicker."""
    if directory.is_symlink() or directory.is_file():
        directory.unlink(missing_ok=True)
    if not directory.exists() and _create(directory, files):
        return False
    if not _faults(directory, files):
        return True
    # Running seats link into this directory and other tools keep files at its top, so it is mended in place.
    with Lock(directory / ".lock"):
        for path in _faults(directory, files):
            _mend(directory / path, files.get(path))
    return False


def read_tree(directory: Path, expected: Iterable[str]) -> dict[str, Content | None]:
    """What is there, following no link; None for anything but a file. Unexpected entries at the top are skipped."""
    found: dict[str, Content | None] = {}
    tops = {path.partition("/")[0] for path in expected}
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(f"{directory}/{prefix}") as listing:
            entries = [entry for entry in listing if prefix or entry.name in tops]
        if prefix and not entries:
            found[prefix[:-1]] = None
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                pending.append(f"{prefix}{entry.name}/")
            else:
                found[prefix + entry.name] = _content(entry)
    return found


def _content(entry: "os.DirEntry[str]") -> Content | None:
    try:
        mode = entry.stat(follow_symlinks=False).st_mode
        data = read_regular(entry.path, MAX_BUNDLE_BYTES) if stat.S_ISREG(mode) else None
    except (FileNotFoundError, PermissionError):
        return None
    return None if data is None else Content(data, stat.S_IMODE(mode))


def _create(directory: Path, files: Tree) -> bool:
    stage = f"{directory.parent}/{stage_name()}"
    try:
        for folder in {os.path.dirname(path) for path in files}:
            os.makedirs(f"{stage}/{folder}", exist_ok=True)
        for path, content in files.items():
            write_new(f"{stage}/{path}", *content)  # no fsync: digests find what a power cut damages
        os.rename(stage, directory)
    except OSError as error:
        shutil.rmtree(stage, ignore_errors=True)
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST) and directory.is_dir():
            return False
        raise OSError(error.errno, error.strerror, str(directory)) from None
    return True


def _faults(directory: Path, files: Tree) -> list[str]:
    """Paths that should not be there, then those that are missing or wrong."""
    try:
        found = read_tree(directory, files)
    except FileNotFoundError:  # another launch is mending it
        return list(files)
    wrong = [
        path
        for path, wanted in files.items()
        if (seen := found.get(path)) is None or seen.data != wanted.data or seen.executable != wanted.executable
    ]
    return [*(found.keys() - files.keys()), *wrong]


def _mend(path: Path, content: Content | None) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    if content is None:
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            os.removedirs(path.parent)  # stops at the bundle at the latest, which holds the lock
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_entry(path, content.data, content.mode)
