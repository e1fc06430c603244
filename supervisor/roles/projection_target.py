"""The directory that a projection writes to. A seat may be changing it, so nothing here follows a link unasked."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from policies.errors import Failure
from policies.roles.composition import Content
from supervisor.base.locks import PATIENCE_SECONDS, take_lock
from supervisor.base.safe_paths import ParentOf
from supervisor.base.system import read_regular, write_new
from supervisor.roles.projection_records import FOLDER
from supervisor.roles.skill_trees import MAX_BUNDLE_BYTES
from supervisor.storage.atomic import STAGE_PREFIX, replace_entry

STAGE = f"{FOLDER}/{STAGE_PREFIX}projection"
# Not `*`: people keep their requests in this directory too.
_GITIGNORE = b"/.gitignore\n/.stage-*\n/lock\n/projection.json\n/saved/\n"


class FoundFile(NamedTuple):
    """Something at a path."""

    content: Content | None
    """None for anything but a readable file."""
    linked: bool = False


class ProjectionTarget:
    """Reads and changes the files beneath `root`, which is a real path. Other paths are relative to it."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the target's `flock`, which the child that commits a change must keep."""
        folder = self.root / FOLDER
        if folder.is_symlink() or (folder / "lock").is_symlink():
            raise Failure(f"{folder} or its lock is a link; remove the link")
        folder.mkdir(parents=True, exist_ok=True)
        with self._parent_of(f"{FOLDER}/lock") as (directory, name):
            lock = os.open(name, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666, dir_fd=directory)
        try:
            if not take_lock(lock, patience=PATIENCE_SECONDS):
                raise Failure(f"another process is projecting into {self.root}; wait for it or end it, then retry")
            if self.look(f"{FOLDER}/.gitignore") is None:
                self.write(f"{FOLDER}/.gitignore", Content(_GITIGNORE))
            yield
        finally:
            os.close(lock)

    def load_directory(self, relative: str) -> str:
        """The prefix for files in a load point's directory. People link `.claude/skills` to `.agents/skills`."""
        real = Path(os.path.realpath(self.root / relative))
        parts = real.relative_to(self.root).parts if real.is_relative_to(self.root) else None
        if parts is None or {".git", FOLDER}.intersection(part.lower() for part in parts):
            raise Failure(f"{self.root / relative} leads to {real}, which is no load point; make it a directory")
        return "".join(f"{part}/" for part in parts)

    def look(self, path: str) -> FoundFile | None:
        try:
            with self._parent_of(path) as (directory, name):
                mode = os.stat(name, dir_fd=directory, follow_symlinks=False).st_mode
                if not stat.S_ISLNK(mode):
                    return FoundFile(_read(name, mode, directory))
        except FileNotFoundError:
            return None
        except OSError as error:
            if error.errno not in (errno.ELOOP, errno.ENOTDIR):
                raise OSError(error.errno, error.strerror, f"{self.root}/{path}") from None
        real = os.path.realpath(self.root / path)
        return FoundFile(_read(real, os.stat(real).st_mode) if os.path.isfile(real) else None, linked=True)

    def write(self, path: str, content: Content) -> None:
        with self._parent_of(path, create=True) as (directory, name):
            replace_entry(name, content.data, content.mode, directory=directory)

    def stage(self, name: str, content: Content, exact_mode: bool) -> None:
        with self._parent_of(f"{STAGE}/{name}", create=True) as (stage, _):
            write_new(name, *content, stage)
            if exact_mode:
                with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=stage), "rb") as file:
                    os.fchmod(file.fileno(), content.mode)

    def prepare(self, path: str) -> None:
        """Make the directory for `path` and check that it can be changed."""
        with self._parent_of(path, create=True) as (directory, _):
            if not os.access(".", os.W_OK, dir_fd=directory):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES), str((self.root / path).parent))

    def place(self, name: str, path: str, content: Content) -> None:
        with self._parent_of(f"{STAGE}/{name}") as (stage, _), self._parent_of(path) as (directory, leaf):
            try:
                os.replace(name, leaf, src_dir_fd=stage, dst_dir_fd=directory)
            except OSError as error:
                if error.errno != errno.EXDEV:  # a load point can be a mount
                    raise
                replace_entry(leaf, content.data, content.mode, directory=directory)

    def remove(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError), self._parent_of(path) as (directory, name):
            os.unlink(name, dir_fd=directory)
        self.prune(path)

    def prune(self, path: str) -> None:
        """Remove the empty directories above `path`."""
        while path := path.rpartition("/")[0]:
            try:
                with self._parent_of(path) as (directory, name):
                    os.rmdir(name, dir_fd=directory)
            except FileNotFoundError:
                continue
            except OSError:
                return

    def clear_stage(self) -> None:
        with self._parent_of(STAGE) as (folder, name):
            shutil.rmtree(name, ignore_errors=True, dir_fd=folder)
            with contextlib.suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)

    def _parent_of(self, path: str, create: bool = False) -> ParentOf:
        return ParentOf(path, str(self.root), create=create)


def _read(name: str, mode: int, directory: int | None = None) -> Content | None:
    data = read_regular(name, MAX_BUNDLE_BYTES, directory, os.O_NOFOLLOW) if stat.S_ISREG(mode) else None
    return None if data is None else Content(data, mode & 0o777)
