"""Going through a tree that a seat made. It may be of any depth, hold links and have directories that are shut."""

import errno
import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_LISTABLE = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def open_listable(name: str, parent: int | None = None, *, open_up: bool = False) -> int:
    """Open a directory, never through a link. `open_up` gives its owner back every right to it."""
    try:
        directory = os.open(name, _LISTABLE, dir_fd=parent)
    except PermissionError:
        if not open_up:
            raise
        os.chmod(name, 0o700, dir_fd=parent)
        directory = os.open(name, _LISTABLE, dir_fd=parent)
    try:
        if open_up and (mode := os.fstat(directory).st_mode) & 0o700 != 0o700:
            os.fchmod(directory, stat.S_IMODE(mode) | 0o700)
    except OSError:
        os.close(directory)
        raise
    return directory


class Cursor:
    """A place in a tree. It holds one descriptor at any depth, and never leaves the tree."""

    def __init__(self, top: str, parent: int | None = None, *, open_up: bool = False) -> None:
        self.directory = open_listable(top, parent, open_up=open_up)
        self.names: list[str] = []
        """The way from the top."""
        self._above: list[os.stat_result] = []
        self._open_up = open_up

    def __enter__(self) -> "Cursor":
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self.directory)

    def down(self, name: str) -> None:
        deeper = open_listable(name, self.directory, open_up=self._open_up)
        try:
            os.lstat("..", dir_fd=deeper)  # a directory can be listable and still have no way back
        except OSError:
            os.close(deeper)
            raise
        self._above.append(os.fstat(self.directory))
        self.names.append(name)
        os.close(self.directory)
        self.directory = deeper

    def up(self) -> str:
        """Returns the name of the directory that it has left."""
        left, self.directory = self.directory, open_listable("..", self.directory)
        os.close(left)
        if not os.path.samestat(os.fstat(self.directory), self._above.pop()):
            raise FileNotFoundError(errno.ENOENT, "it was moved while it was being read", self.names[-1])
        return self.names.pop()


def walk(
    top: str, parent: int | None = None, *, open_up: bool = False
) -> "Iterator[tuple[Cursor, str, os.stat_result]]":
    """Each entry's place, name and status, a directory after its content. It ends early if the tree goes."""
    try:
        with Cursor(top, parent, open_up=open_up) as cursor:
            pending = [os.listdir(cursor.directory)]
            entered: list[os.stat_result] = []
            while pending[-1] or entered:
                if not pending[-1]:
                    pending.pop()
                    yield cursor, cursor.up(), entered.pop()
                    continue
                name = pending[-1].pop()
                try:
                    status = os.lstat(name, dir_fd=cursor.directory)
                    if stat.S_ISDIR(status.st_mode):
                        cursor.down(name)
                except (FileNotFoundError, NotADirectoryError, PermissionError):
                    continue
                if stat.S_ISDIR(status.st_mode):
                    pending.append(os.listdir(cursor.directory))
                    entered.append(status)
                else:
                    yield cursor, name, status
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return


def disk_sizes(top: str) -> "Iterator[int]":
    """The disk space of each entry. A file that has several names counts once."""
    linked = set()
    for _, _, status in walk(top):
        yield 0 if status.st_ino in linked else status.st_blocks * 512
        if status.st_nlink > 1:
            linked.add(status.st_ino)


def remove_entry(directory: int | None, name: str, status: os.stat_result) -> None:
    """Remove a file or an empty directory."""
    try:
        (os.rmdir if stat.S_ISDIR(status.st_mode) else os.unlink)(name, dir_fd=directory)
    except FileNotFoundError:
        pass  # another process is removing it too
