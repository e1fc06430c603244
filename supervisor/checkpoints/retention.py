"""Which checkpoints stay, and removing the content that none of them has."""

import contextlib
import os
import shutil
import stat
import time
from collections.abc import Iterable
from typing import NamedTuple

from supervisor.base.locks import take_lock
from supervisor.base.system import remove_tree
from supervisor.checkpoints.history import History, histories_in
from supervisor.checkpoints.store import DIGEST, MODE, Damaged, Store, chunks_of, is_kept
from supervisor.checkpoints.taking import cache_path, read_cache

KEPT_DAYS = 14
DEFAULT_BUDGET = "10G"
MAX_COPIED_BYTES = 4 << 30
_DAY_NS = 86_400 * 10**9


class Holding(NamedTuple):
    """One repository's checkpoints."""

    path: str
    workspace: str
    """That of its latest seat."""
    seats: int
    size: int


def stores_in(state: str) -> list[str]:
    top = f"{state}/checkpoints"
    paths = [f"{top}/{name}" for name in sorted(os.listdir(top))] if os.path.isdir(top) else []
    return [path for path in paths if os.path.isdir(f"{path}/objects")]


def collect(state: str, budget: int, *, dry_run: bool, unasked: bool) -> tuple[list[str], list[Holding]]:
    """Drop the histories that are too old, and then the oldest until the rest fit. Returns them, and what stays.

    A running seat's always stays. Unasked, so does one of the last day, which the user may not have looked at yet.
    """
    seats = [each for store in stores_in(state) for each in histories_in(store)]
    sizes = {store: _sizes(store) for store in stores_in(state)}
    marked: dict[str, set[str]] = {store: set() for store in sizes}
    dropped, total, is_full = [], 0, False
    ages = {each: time.time_ns() - each.checkpoints[-1]["time_ns"] for each in seats}
    for seat in sorted(seats, key=lambda each: (not each.is_held, ages[each])):
        store = seat.plan["store"]
        must_stay = seat.is_held or (unasked and ages[seat] < _DAY_NS)
        if must_stay or (not is_full and ages[seat] < KEPT_DAYS * _DAY_NS):
            more = _reachable(store, _listings([seat]), marked[store])
            size = sum(sizes[store].get(name, 0) for name in more)
            is_full |= total + size > budget
            if must_stay or not is_full:
                marked[store] |= more
                total += size
                continue
        dropped.append(seat)
    holdings = []
    for store in sizes:
        if not dry_run:
            for seat in (each for each in dropped if each.plan["store"] == store):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(seat.path)
            sweep(store, marked[store])
        if left := [each for each in seats if each.plan["store"] == store and each not in dropped]:
            size = sum(sizes[store].get(name, 0) for name in marked[store])
            holdings.append(Holding(store, left[-1].plan["workspace"], len(left), size))
    return [each.path for each in dropped], holdings


def _sizes(store: str) -> dict[str, int]:
    """A hard link into a repository takes no room of its own."""
    sizes = {}
    with os.scandir(f"{store}/objects") as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):
                status = entry.stat(follow_symlinks=False)
                sizes[entry.name] = status.st_blocks * 512 if status.st_nlink == 1 else 0
    return sizes


def _listings(seats: Iterable[History]) -> list[str]:
    return [checkpoint["listing"] for seat in seats for checkpoint in seat.checkpoints]


def _reachable(path: str, listings: list[str], known: set[str]) -> set[str]:
    """The objects that these listings lead to, less the `known`.

    A listing whose entries have been followed is also noted as `DIGEST/`. The digest alone does not show that, since a
    plain file can have the same bytes as a listing.
    """
    store, found, pending = Store(path), set(), list(listings)
    while pending:
        listing = pending.pop()
        if f"{listing}/" in known or f"{listing}/" in found:
            continue
        found |= {listing, f"{listing}/"}
        with contextlib.suppress(Damaged):
            for entry in filter(is_kept, store.listing(listing).values()):
                (pending.append if stat.S_ISDIR(entry[MODE]) else found.add)(entry[DIGEST])
    return found - known


def sweep(path: str, marked: set[str] | None = None) -> None:
    """Remove the objects that no history needs, unless the store is in use. `marked` are known to be needed."""
    marked = set(marked or _reachable(path, _listings(histories_in(path)), set()))
    lock = os.open(f"{path}/objects", os.O_RDONLY | os.O_DIRECTORY)
    try:
        if not take_lock(lock):
            return
        seats = histories_in(path)
        caches = {cache_path(path, each.plan["workspace"]) for each in seats}
        listings = [cache["listing"] for cache in map(read_cache, caches) if cache]
        marked |= _reachable(path, [*_listings(seats), *listings], marked)
        for name in os.listdir(f"{path}/caches"):  # first, since a cache vouches for objects
            if f"{path}/caches/{name}" not in caches:
                os.unlink(f"{path}/caches/{name}")
        for name in set(os.listdir(lock)) - marked:
            remove_tree(name, lock)
        for name in set(os.listdir(f"{path}/seats")) - {each.launch_id for each in seats}:
            _remove_unless_held(f"{path}/seats/{name}")
    finally:
        os.close(lock)


def _remove_unless_held(path: str) -> None:
    """A launch that was given up leaves a history with no checkpoint."""
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        if time.time_ns() - os.fstat(file.fileno()).st_mtime_ns > _DAY_NS and take_lock(file.fileno(), shared=True):
            os.unlink(path)


def copy_linked(path: str) -> None:
    """Replace hard links by copies, since a seat could write through one. What is too large to copy stays linked."""
    if not (names := os.listdir(f"{path}/linked")):
        return
    with Store(path) as store:
        room = min(MAX_COPIED_BYTES, shutil.disk_usage(path).free // 2)
        for name in names:
            with contextlib.suppress(FileNotFoundError), open(store.path_of(name), "rb") as file:
                status = os.fstat(file.fileno())
                if status.st_nlink > 1 and status.st_size <= room:
                    room -= status.st_size
                    store.add(chunks_of(file.fileno(), status.st_size), name)
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"{store.linked}/{name}")
