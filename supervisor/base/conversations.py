"""Carrying a repository's conversations between a harness's real store and the one that its seats use."""

import os

from policies.errors import Failure, cause_of
from supervisor.base import plans

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from supervisor.base.plans import Carrier

# The first pass changes what it watches, and the second finds nothing to do.
_PASSES = 2


def carry_all(carriers: "list[Carrier]") -> bool:
    """Bring each store up to date, in both directions. Returns whether any needed it."""
    behind = [carrier for carrier in carriers if not _is_current(carrier)]
    failures = []
    for carrier in behind:
        try:
            _carry(carrier)
        except Exception as error:  # a seat can leave anything in its store
            failures.append(f"{carrier['store']}: {cause_of(error)}")
    if failures:
        raise Failure(f"cannot share conversations with the bare harness, and will try again: {'; '.join(failures)}")
    return bool(behind)


def last_carrier(store: str) -> "Carrier | None":
    record = plans.unpack(_record_path(store))
    return record[0] if record else None


def _record_path(store: str) -> str:
    """Beside the store, where no seat can write."""
    return f"{store}.carried"


def _is_current(carrier: "Carrier") -> bool:
    record = plans.unpack(_record_path(carrier["store"]))
    return bool(record) and record[0] == carrier and record[1] == _marks(record[1])


def _marks(paths: "Iterable[str]") -> dict[str, tuple[int, int, int] | None]:
    """What changes when each is written. An empty file counts as none, since SQLite's journals come and go."""
    marks: dict[str, tuple[int, int, int] | None] = {}
    for path in paths:
        try:
            status = os.lstat(path)
            marks[path] = (status.st_ino, status.st_size, status.st_mtime_ns) if status.st_size else None
        except OSError:
            marks[path] = None
    return marks


def _carry(carrier: "Carrier") -> None:
    from importlib import import_module
    from pathlib import Path

    from harness_adapters.shared.carrying import Carry
    from supervisor.base.locks import Lock

    module, store = import_module(carrier["module"]), carrier["store"]
    places = {name: Path(path) for name, path in carrier["places"].items()}
    job = Carry(Path(store), places, tuple(map(Path, carrier["checkouts"])))
    os.makedirs(store, 0o700, exist_ok=True)
    with Lock(f"{store}.lock"):
        if _is_current(carrier):
            return
        for _ in range(_PASSES):
            before = _marks([store, *map(str, module.watched(job))])
            module.carry(job)
            if before == _marks([store, *map(str, module.watched(job))]):
                break
        # What was there before the last pass, so that a write during it is carried next time.
        with open(_record_path(store), "wb") as record:  # one that is cut short counts as none
            record.write(plans.pack((carrier, before)))
