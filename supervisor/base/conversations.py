"""Carrying a repository's conversations between a harness's real store and the one that its seats use."""

import os

from policies import IS_MACOS
from policies.errors import Failure, cause_of
from supervisor.base import plans
from supervisor.base.system import unless_placeholder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from supervisor.base.plans import Carrier

# The first pass changes what it watches, and the second finds nothing to do.
_PASSES = 2
DATABASE_ENDINGS = ("", "-wal", "-shm")


def carry_all(carriers: "list[Carrier]", *, in_any_case: bool = False, is_live: bool = False) -> bool:
    """Bring each store up to date, in both directions. Returns whether any needed it."""
    behind = [carrier for carrier in carriers if in_any_case or not is_current(carrier)]
    failures = []
    for carrier in behind:
        try:
            _carry(carrier, is_live)
        except Exception as error:  # a seat can leave anything in its store
            failures.append(f"{carrier['store']}: {cause_of(error)}")
    if failures:
        raise Failure(
            f"cannot share conversations or logins with the bare harness, and will try again: {'; '.join(failures)}"
        )
    return bool(behind)


def hold_databases(carriers: "list[Carrier]") -> list[int]:
    """Keep each closed database's journals in place, for as long as the returned descriptors are open.

    SQLite's last connection deletes them, which would uncover their names in the seat. A reader's lock prevents that.
    """
    held: list[int] = []
    for path in [path for carrier in carriers for path in carrier["databases"]]:
        try:
            held.append(descriptor := os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK))
        except OSError:  # absent, or closed to us already
            continue
        from policies.sqlite_locks import READERS_BYTES, is_in_wal_mode, lock_for_reading

        if is_in_wal_mode(descriptor):
            if not IS_MACOS:
                lock_for_reading(descriptor, READERS_BYTES, wait=True)
            for ending in DATABASE_ENDINGS[1:]:
                flags = os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
                os.close(os.open(path + ending, flags, os.fstat(descriptor).st_mode & 0o777))
    return held


def _make_databases(paths: list[str]) -> None:
    """One that the bare harness made later would be open to the seat for a moment."""
    for path in [each for each in paths if not os.path.lexists(each)]:
        import sqlite3

        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        connection = sqlite3.connect(path)
        connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
        connection.close()


def _record_path(store: str) -> str:
    """Beside the store, where no seat can write."""
    return f"{store}.carried"


def is_current(carrier: "Carrier") -> bool:
    record = plans.unpack(_record_path(carrier["store"]))
    return bool(record) and record[0] == carrier and record[1] == _marks(record[1])


def _marks(paths: "Iterable[str]") -> dict[str, tuple[int, int, int] | None]:
    """What changes when each is written. Placeholders and empty files count as none, since they come and go."""
    marks: dict[str, tuple[int, int, int] | None] = {}
    for path in paths:
        try:
            status = unless_placeholder(os.lstat(path), path)
            marks[path] = (status.st_ino, status.st_size, status.st_mtime_ns) if status.st_size else None
        except OSError:
            marks[path] = None
    return marks


def _carry(carrier: "Carrier", is_live: bool) -> None:
    from importlib import import_module
    from pathlib import Path

    from harness_adapters.shared.carrying import Carry
    from supervisor.base.locks import Lock

    module, store = import_module(carrier["module"]), carrier["store"]
    places = {name: Path(path) for name, path in carrier["places"].items()}
    job = Carry(Path(store), places, tuple(map(Path, carrier["checkouts"])), carrier["options"], is_live)
    os.makedirs(store, 0o700, exist_ok=True)
    with Lock(f"{store}.lock"):
        _make_databases(carrier["databases"])
        for _ in range(_PASSES):
            before = _marks([store, *map(str, module.watched(job))])
            module.carry(job)
            if before == _marks([store, *map(str, module.watched(job))]):
                break
        # What was there before the last pass, so that a write during it is carried next time.
        with open(_record_path(store), "wb") as record:  # one that is cut short counts as none
            record.write(plans.pack((carrier, before)))
