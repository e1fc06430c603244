"""What the carriers of all harnesses share. A warm launch may run one, so they import only the standard library.

A carrier is a module with two functions, which get a `Carry`:

`watched(job) -> list[Path]` names the files and directories, on both sides, that change when there is more to carry.
`carry(job) -> None` brings both sides up to date. It may be killed at any point and run again, and runs beside seats
and the bare harness, though never beside another carry of the same store. It writes nothing if nothing is new.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from policies import IS_MACOS, sqlite_locks

if TYPE_CHECKING:
    import sqlite3

_MAX_STEPS = 200_000_000
STEPS_FOR_AN_UPDATE = 50_000_000
_BUSY_SECONDS = 5
_WITHOUT_LOCKS = "mode=ro&immutable=1"


class Carry(NamedTuple):
    store: Path
    """The repository's own store. Seats write anything beneath it, links included, also during a carry."""
    places: Mapping[str, Path]
    """As the adapter gave them in `ConversationStore.places`."""
    checkouts: tuple[Path, ...]
    """The real paths of the repository's main checkout and worktrees."""
    options: Mapping[str, Any] = {}
    is_live: bool = False
    """It answers a change while the seat runs, and is not the one at the seat's start or end."""

    def is_ours(self, directory: object) -> bool:
        """Whether a conversation that was held in `directory` is this repository's."""
        if not isinstance(directory, str) or not directory.startswith("/") or "\0" in directory:
            return False
        forms = (Path(os.path.normpath(directory)), Path(os.path.realpath(directory)))
        return all(any(map(form.is_relative_to, self.checkouts)) for form in forms)


@contextlib.contextmanager
def database(
    path: Path, *, is_seats: bool = False, steps: int = _MAX_STEPS, mode: str = "rw"
) -> "Iterator[sqlite3.Connection]":
    """Open a database that exists. `path` is a real path, and `is_seats` says that running seats can write it.

    The connection commits each statement, unless the caller begins a transaction.
    """
    import sqlite3

    # SQLite would play it back, and delete a file that it names. The harnesses' databases are in WAL mode.
    if os.path.lexists(journal := f"{path}-journal"):
        raise sqlite3.OperationalError(f"{journal} is no file that the harness leaves; remove it")
    with contextlib.ExitStack() as stack:
        guard, options = None, _options_for_reading(path) if mode == "ro" else f"mode={mode}"
        if is_seats:
            stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY | os.O_NONBLOCK))
            guard = None if IS_MACOS else descriptor
            if not sqlite_locks.is_in_wal_mode(descriptor):
                options = _WITHOUT_LOCKS  # the harness may be making it, and any lock fails its switch to WAL mode
            elif guard is not None:
                # A seat can make a journal at any moment, but SQLite plays none back while another holds this byte.
                # WAL mode never takes it.
                sqlite_locks.lock_for_reading(guard, sqlite_locks.RESERVED_BYTE, wait=False)
        connection = _connect(path, options, guard)
        if options.startswith("mode=ro"):
            stack.callback(connection.close)
        else:
            stack.callback(_close_without_locking, connection, path, guard)
        connection.set_progress_handler(lambda: 1, steps)  # a trigger or a view may never end
        yield connection


def _options_for_reading(path: Path) -> str:
    """The first to open a database locks it to index its log, and OpenCode fails if it starts just then."""
    try:
        if os.lstat(f"{path}-wal").st_size:
            return "mode=ro&readonly_shm=1" if os.path.lexists(f"{path}-shm") else "mode=ro"
    except FileNotFoundError:
        pass
    return _WITHOUT_LOCKS


def _connect(path: Path, options: str, guard: int | None) -> "sqlite3.Connection":
    """`guard` is a descriptor of the file that has to be the one opened."""
    import sqlite3

    others = _descriptors_like(guard)
    connection = sqlite3.connect(f"{path.as_uri()}?{options}", timeout=_BUSY_SECONDS, isolation_level=None, uri=True)
    try:
        if guard is not None and not _descriptors_like(guard) - others:
            raise sqlite3.OperationalError(f"{path} was replaced while it was opened")
        # SQLite resolves links first, and then opens the result without following any.
        (opened,) = connection.execute("PRAGMA database_list").fetchone()[2:]
        if opened != str(path):
            raise sqlite3.OperationalError(f"{path} is a link; remove it")
        connection.execute("PRAGMA trusted_schema = OFF")
    except BaseException:
        connection.close()
        raise
    return connection


def _close_without_locking(connection: "sqlite3.Connection", path: Path, guard: int | None) -> None:
    """The last connection locks the whole database to empty its log, and OpenCode fails if it starts just then.

    So the log is emptied first, and the last connection is a read-only one, which cannot take that lock.
    """
    import sqlite3

    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError, sqlite3.Error):
            has_log = os.lstat(f"{path}-wal").st_size
            last = stack.enter_context(contextlib.closing(_connect(path, "mode=ro", guard)))
            last.execute("PRAGMA schema_version").fetchall()
            if has_log:
                connection.execute("PRAGMA busy_timeout = 0")
                # The first does the slow part and holds up no writer.
                for kind in ("PASSIVE", "TRUNCATE"):
                    connection.execute(f"PRAGMA wal_checkpoint({kind})").fetchall()
        connection.close()


def _descriptors_like(descriptor: int | None) -> set[str]:
    """This process's descriptors of the same file. SQLite does not say which file it has opened."""
    if descriptor is None:
        return set()
    alike = set()
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if os.path.sameopenfile(descriptor, int(name)):
                alike.add(name)
    return alike
