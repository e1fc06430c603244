"""A directory tree that a seat can write to, so no link in it is ever followed."""

import contextlib
import errno
import os
import stat
import time
from pathlib import Path
from typing import Self

from policies.world import MAX_FILE_BYTES
from supervisor.base.safe_paths import open_directory
from supervisor.base.system import read_regular
from supervisor.storage.atomic import replace_entry, replace_link


class HomeTree:
    """Changes a session home through descriptors, so a seat cannot swap a directory for a link meanwhile."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._directories = {"": open_directory("", str(root))}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for descriptor in self._directories.values():
            os.close(descriptor)

    def directory(self, path: str) -> int:
        """Make `path` a real directory, whatever is there now."""
        if path not in self._directories:
            parent, name = self._locate(path)
            status = self.status(path)
            if status and stat.S_ISLNK(status.st_mode):
                self.remove(path)
            elif status and not stat.S_ISDIR(status.st_mode):
                self.set_aside(path)
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, 0o700, dir_fd=parent)
            self._directories[path] = open_directory(name, parent)
        return self._directories[path]

    def status(self, path: str) -> os.stat_result | None:
        parent, name = self._locate(path)
        try:
            return os.stat(name, dir_fd=parent, follow_symlinks=False)
        except FileNotFoundError:
            return None

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes | None:
        """A file's bytes. None unless it is a regular file that we can read."""
        parent, name = self._locate(path)
        try:
            return read_regular(name, limit, parent, os.O_NOFOLLOW)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ELOOP, errno.EACCES, errno.ENXIO):
                return None
            raise

    def link_target(self, path: str) -> str | None:
        parent, name = self._locate(path)
        try:
            return os.readlink(name, dir_fd=parent)
        except OSError:
            return None

    def write(self, path: str, data: bytes) -> None:
        parent, name = self._locate(path)
        replace_entry(name, data, 0o600, directory=parent)

    def link(self, path: str, target: str) -> None:
        parent, name = self._locate(path)
        replace_link(name, target, directory=parent)

    def remove(self, path: str) -> None:
        parent, name = self._locate(path)
        os.unlink(name, dir_fd=parent)

    def set_aside(self, path: str) -> None:
        """Move what is at `path` to a place where no harness loads it."""
        parent, name = self._locate(path)
        kept = f"{time.strftime('%Y%m%dT%H%M%S')}-{os.urandom(2).hex()}-{name}"[:200]
        # The folder itself may be the thing in the way.
        destination = parent if path == ".replaced" else self.directory(".replaced")
        os.rename(name, kept, src_dir_fd=parent, dst_dir_fd=destination)

    def _locate(self, path: str) -> tuple[int, str]:
        parent, _, name = path.rpartition("/")
        return self.directory(parent), name
