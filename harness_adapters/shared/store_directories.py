"""Files in a conversation store, where a seat may put a link in the place of any file or directory."""

import contextlib
import io
import os
import re
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

Place = tuple[Path, str]
"""A directory that no seat can replace, and a path beneath it."""
_DRAFT = ".being-carried"


@contextlib.contextmanager
def directory_in(top: Path, relative: Path | str, *, create: bool = True) -> Iterator[int]:
    """A descriptor of a directory beneath `top`. No link beneath `top` is followed."""
    descriptor = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in Path(relative).parts:
            if create:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, 0o700, dir_fd=descriptor)
            parent, descriptor = descriptor, os.open(name, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor)
            os.close(parent)
        yield descriptor
    finally:
        os.close(descriptor)


def names_in(top: Path, relative: str, pattern: str) -> list[str]:
    """The matching names in a directory. None if it is missing or a link."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), directory_in(top, relative, create=False) as place:
        return [name for name in os.listdir(place) if re.fullmatch(pattern, name)]
    return []


def copy_files(source: Place, target: Place, pattern: str, *, if_newer: bool = False) -> None:
    """Copy the matching regular files that `target` lacks or, with `if_newer`, has an older one of."""
    there = () if if_newer else set(names_in(*target, pattern))
    if not (names := [name for name in names_in(*source, pattern) if name not in there]):
        return
    with directory_in(*source, create=False) as origin, directory_in(*target) as destination:
        for name in names:
            with contextlib.suppress(FileNotFoundError):  # the harness has just cleared it away
                status = os.lstat(name, dir_fd=origin)
                if stat.S_ISREG(status.st_mode) and _modified(destination, name) < status.st_mtime_ns:
                    with open(os.open(name, os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=origin), "rb") as file:
                        _write(destination, name, file)


def add_file(directory: int, name: str, data: bytes) -> None:
    """Write a file unless there is one."""
    if _modified(directory, name) < 0:
        _write(directory, name, io.BytesIO(data))


def _modified(directory: int, name: str) -> int:
    try:
        return os.lstat(name, dir_fd=directory).st_mtime_ns
    except FileNotFoundError:
        return -1


def _write(directory: int, name: str, content: BinaryIO) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(_DRAFT + name, dir_fd=directory)
    with open(os.open(_DRAFT + name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=directory), "wb") as draft:
        shutil.copyfileobj(content, draft)
    os.replace(_DRAFT + name, name, src_dir_fd=directory, dst_dir_fd=directory)
