"""The writes of `undo`. Each file appears whole, by a rename, and no link on the way to it is followed.

Nothing is overwritten or removed unless the checkpoint taken just before has it. Anything else is moved aside.
"""

import errno
import os
import stat
from typing import TYPE_CHECKING

from policies.errors import Failure
from supervisor.base.safe_paths import is_within, open_directory
from supervisor.base.system import MAX_PLACEHOLDER_BYTES, PLACEHOLDER_NS, write_all
from supervisor.base.tree_walk import open_listable
from supervisor.checkpoints.directory import status_of
from supervisor.checkpoints.reading import BY_NAME, read_entry
from supervisor.checkpoints.repository_review import holds_objects
from supervisor.checkpoints.review import Review
from supervisor.checkpoints.store import DIGEST, MODE, SIZE, Damaged, Store, chunks_of, is_kept, new_hash
from supervisor.checkpoints.trees import Pair, is_folder

if TYPE_CHECKING:
    from supervisor.checkpoints.store import Entry

_STAGE = ".acompose-undo-"


def restore(store: Store, review: Review) -> list[str]:
    """Returns the new names of what had to be moved aside."""
    writes, tree = review.writes, review.timeline.old
    for _, wanted in writes.values():  # before anything is changed
        if wanted and not is_folder(wanted) and not store.has(wanted[DIGEST], wanted[SIZE]):
            raise Damaged(store.path_of(wanted[DIGEST]))
    writer = _Writer(store, [*tree.tops, *review.timeline.new.tops])
    lasting = [each.path for each in review.repositories]
    objects = [path for path in writes if any(holds_objects(path.removeprefix(f"{top}/")) for top in lasting)]
    try:
        # Objects first, so that wherever a kill comes no ref names one that is missing.
        writer.apply({path: writes.pop(path) for path in objects})
        writer.apply(writes)
        for repository in review.repositories:
            writer.apply(repository.ref_writes(), is_shared=True)
    finally:
        writer.finish()
    return writer.moved


class _Writer:
    def __init__(self, store: Store, tops: list[str]) -> None:
        self._store, self._tops = store, tops
        self._modes: dict[str, int] = {}
        """What each directory is to have in the end. Until then all are open to us."""
        self._opened: tuple[str, int] | None = None
        self._is_shared = False
        self.moved: list[str] = []

    def apply(self, writes: dict[str, Pair], is_shared: bool = False) -> None:
        """With `is_shared`, another git may be using the files, so one that has changed is an error."""
        self._is_shared = is_shared
        going = [
            path
            for path, (now, wanted) in writes.items()
            if now and (not wanted or is_folder(now) != is_folder(wanted))
        ]
        # Removals come first and make room. But a reftable must stay until the list that names it is replaced.
        last = {path for path in going if path.endswith(".ref") and "/reftable/" in path and not writes[path][1]}
        last |= {path for path in going if not writes[path][1] and any(is_within(each, path) for each in last)}
        path = ""
        try:
            for path in reversed(going):
                if path not in last:
                    self._remove(path, writes[path][0])
            for path, (now, wanted) in writes.items():
                if wanted:
                    self._put(path, now, wanted)
            for path in sorted(last, reverse=True):
                self._remove(path, writes[path][0])
        except OSError as error:
            raise Failure(f"{path}: {error.strerror}") from None

    def finish(self) -> None:
        for path in sorted(self._modes, reverse=True):
            try:
                directory = open_directory(os.path.dirname(path))
                try:
                    inner = open_listable(os.path.basename(path), directory)
                finally:
                    os.close(directory)
            except OSError:
                continue  # it has been removed
            os.fchmod(inner, self._modes[path])
            os.close(inner)
        self._forget()

    def _forget(self) -> None:
        if self._opened:
            os.close(self._opened[1])
        self._opened = None

    def _folder(self, path: str) -> int:
        """Open a directory for writing, and make it and those above it if need be. The caller does not close it."""
        if not (self._opened and self._opened[0] == path):
            if is_within(path, *self._tops):
                parent, name = self._folder(os.path.dirname(path)), os.path.basename(path)
                status = status_of(parent, name)
                if status and not stat.S_ISDIR(status.st_mode):
                    self._move_aside(parent, path)
                if not (status and stat.S_ISDIR(status.st_mode)):
                    os.mkdir(name, dir_fd=parent)
                elif status.st_mode & 0o700 != 0o700:
                    self._modes.setdefault(path, stat.S_IMODE(status.st_mode))
                directory = open_listable(name, parent, open_up=True)
            else:
                directory = open_directory(path, create=True)
            self._forget()
            self._opened = path, directory
        return self._opened[1]

    def _remove(self, path: str, saved: "Entry | None") -> None:
        parent, name = self._folder(os.path.dirname(path)), os.path.basename(path)
        if not (status := status_of(parent, name)):
            return
        if not stat.S_ISDIR(status.st_mode):
            if self._is_saved(parent, path, status, saved):
                os.unlink(name, dir_fd=parent)
            return
        try:
            os.rmdir(name, dir_fd=parent)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):  # what is still in it is in no checkpoint
                raise

    def _put(self, path: str, saved: "Entry | None", wanted: "Entry") -> None:
        parent, name = self._folder(os.path.dirname(path)), os.path.basename(path)
        if is_folder(wanted):
            if saved and not is_kept(saved) and status_of(parent, name):
                self._move_aside(parent, path)
            self._folder(path)
            self._modes[path] = stat.S_IMODE(wanted[MODE])
            return
        staged = _STAGE + os.urandom(8).hex()
        try:
            if stat.S_ISLNK(wanted[MODE]):
                os.symlink(self._store.read(wanted[DIGEST]), staged, dir_fd=parent)
            else:
                self._copy(wanted, parent, staged)
            if (status := status_of(parent, name)) and not self._is_saved(parent, path, status, saved):
                self._move_aside(parent, path)
            os.rename(staged, name, src_dir_fd=parent, dst_dir_fd=parent)
        except BaseException:
            if status_of(parent, staged):
                os.unlink(staged, dir_fd=parent)
            raise

    def _copy(self, entry: "Entry", parent: int, name: str) -> None:
        mode, size, digest, _ = entry
        hashing = new_hash()
        file = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent)
        try:
            with open(self._store.path_of(digest), "rb") as stored:
                for chunk in chunks_of(stored.fileno(), size):
                    hashing.update(chunk)
                    write_all(file, chunk)
            os.fchmod(file, stat.S_IMODE(mode))
        finally:
            os.close(file)
        if not digest.startswith(BY_NAME) and hashing.hexdigest() != digest:
            raise Damaged(self._store.path_of(digest))

    def _is_saved(self, parent: int, path: str, status: os.stat_result, saved: "Entry | None") -> bool:
        """Whether nothing is lost with what is there now."""
        if stat.S_ISDIR(status.st_mode):
            return False
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return True
        if not saved or not is_kept(saved):
            is_saved = status.st_mtime_ns == PLACEHOLDER_NS and status.st_size <= MAX_PLACEHOLDER_BYTES
        elif saved[DIGEST].startswith(BY_NAME):
            is_saved = saved[SIZE] == status.st_size
        else:
            is_saved = read_entry(self._store, parent, os.path.basename(path), status, True)[DIGEST] == saved[DIGEST]
        if self._is_shared and not is_saved:
            raise Failure(f"{path} was changed just now by something else")
        return is_saved

    def _move_aside(self, parent: int, path: str) -> None:
        folder, name = os.path.split(path)
        aside = f"{name[:50]}.before-undo-{os.urandom(2).hex()}"
        os.rename(name, aside, src_dir_fd=parent, dst_dir_fd=parent)
        self.moved.append(f"{folder}/{aside}")
