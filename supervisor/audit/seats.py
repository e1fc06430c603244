"""The seats that are running now: launch records joined with this machine's processes."""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import psutil

from policies.audit import LaunchRecord
from policies.world import World
from supervisor.audit.seat_index import running_launches
from supervisor.base.channel import decode
from supervisor.base.environment import LAUNCH_ID
from supervisor.base.keeper_client import remove_keeper_files, status_path
from supervisor.base.locks import take_lock
from supervisor.base.messages import StatusRecord
from supervisor.base.tree_walk import disk_sizes

_SAMPLE_SECONDS = 0.1
_WALK_SECONDS = 0.2
_KEEPER_GONE: StatusRecord = {
    "keeper_pid": None,
    "service_pid": None,
    "trouble": "is gone, so nothing is restored or recorded; end the seat and launch it again",
}


@dataclass(frozen=True)
class RunningSeat:
    launch_id: str
    parent_id: str | None
    depth: int
    """How many of its ancestors are live seats."""
    pid: int
    role: str | None
    harness: str | None
    workspace: str
    started: datetime
    age_seconds: float
    degraded: list[str]
    sandbox: str
    """The back end, or `off`."""
    not_enforced: list[str]
    keeper_trouble: str | None
    """What is wrong with its keeper, as the rest of a sentence."""
    keeper_pid: int | None
    service_pid: int | None
    # These cover the harness and every process beneath it.
    processes: int
    cpu_percent: float
    cpu_seconds: float
    memory_bytes: int
    tmp_bytes: int | None
    """The disk space of its private temporary files. None if it has no place of its own for them."""
    tmp_is_whole: bool
    """False if there were too many to measure at once, so that they take more."""


def live_seats(world: World) -> list[RunningSeat]:
    """Oldest first, each followed by the seats that it started. Takes a tenth of a second to measure CPU use."""
    launches = sorted(running_launches(world, _is_running), key=lambda launch: launch["timestamp"])
    _remove_abandoned_statuses(world, {launch["launch_id"] for launch in launches})
    if not launches:
        return []
    trees = _process_trees([launch["pid"] for launch in launches])
    processes = {process for tree in trees.values() for process in tree}
    began, before = time.monotonic(), _usage(processes)
    time.sleep(_SAMPLE_SECONDS)
    elapsed, usage = time.monotonic() - began, _usage(processes)

    seats = []
    for launch, depth in _in_family_order([launch for launch in launches if launch["pid"] in usage]):
        pids = [process.pid for process in trees[launch["pid"]] if process.pid in usage and process.pid in before]
        keeper = _keeper_status(world, launch["launch_id"])
        tmp_bytes, tmp_is_whole = _temporary_files(f"{world.state}/seats/{launch['launch_id']}")
        seats.append(
            RunningSeat(
                launch_id=launch["launch_id"],
                parent_id=launch["parent_id"],
                depth=depth,
                pid=launch["pid"],
                role=launch["role"],
                harness=launch["harness"],
                workspace=launch["workspace"],
                started=_started(launch),
                age_seconds=round(max(0, time.time() - _started(launch).timestamp()), 1),
                degraded=launch["degraded"],
                sandbox=launch["sandbox"]["backend"],
                not_enforced=[] if launch["sandbox"]["backend"] == "off" else launch["sandbox"]["not_enforced"],
                keeper_trouble=keeper["trouble"] if keeper else None,
                keeper_pid=keeper["keeper_pid"] if keeper else None,
                service_pid=keeper["service_pid"] if keeper else None,
                processes=len(pids),
                cpu_percent=round(sum(usage[pid].cpu - before[pid].cpu for pid in pids) / elapsed * 100, 1),
                cpu_seconds=round(sum(usage[pid].cpu + usage[pid].ended_children_cpu for pid in pids), 2),
                memory_bytes=sum(usage[pid].memory for pid in pids),
                tmp_bytes=tmp_bytes,
                tmp_is_whole=tmp_is_whole,
            )
        )
    return seats


def _temporary_files(directory: str) -> tuple[int | None, bool]:
    total, deadline = 0, time.monotonic() + _WALK_SECONDS
    for size in disk_sizes(directory):
        total += size
        if time.monotonic() > deadline:
            return total, False
    return total if os.path.isdir(directory) else None, True


def _started(launch: LaunchRecord) -> datetime:
    return datetime.fromisoformat(launch["timestamp"])


def _keeper_status(world: World, launch_id: str) -> StatusRecord | None:
    """Read a keeper's status record. A living keeper holds a lock on the file."""
    with (
        contextlib.suppress(OSError, EOFError, ValueError),
        open(status_path(str(world.state), launch_id), "rb") as file,
    ):
        if take_lock(file.fileno(), shared=True):
            return _KEEPER_GONE
        record: StatusRecord = decode(file.read())
        return record
    return None


def abandoned(world: World, running: set[str]) -> list[str]:
    """The ended seats whose keepers were killed before they could remove their files."""
    pattern = Path(status_path(str(world.state), "*"))
    ended = {path.stem for path in pattern.parent.glob(pattern.name)} - running
    return [launch_id for launch_id in sorted(ended) if _keeper_status(world, launch_id) is _KEEPER_GONE]


def _remove_abandoned_statuses(world: World, running: set[str]) -> None:
    for launch_id in abandoned(world, running):
        remove_keeper_files(str(world.state), launch_id)


def _is_running(launch: LaunchRecord) -> bool:
    if launch["host"] != os.uname().nodename or launch["pid"] <= 0:
        return False
    try:
        process = psutil.Process(launch["pid"])
        if process.status() == psutil.STATUS_ZOMBIE:
            return False
        # A process that took the pid later, in this boot or another, began after the record was written.
        # So does the seat itself seem to once the clock is set forward, but it carries the launch's id.
        return process.create_time() <= _started(launch).timestamp() or (
            process.environ().get(LAUNCH_ID) == launch["launch_id"]
        )
    except (psutil.Error, OSError):
        return False


def _process_trees(roots: list[int]) -> dict[int, list[psutil.Process]]:
    """One pass over the process table, where `Process.children` would make one for each seat."""
    by_pid, children = {}, defaultdict(list)
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            by_pid[pid] = process = psutil.Process(pid)
            children[process.ppid()].append(process)
    trees = {root: [by_pid[root]] if root in by_pid else [] for root in roots}
    for root, tree in trees.items():
        for process in tree:
            tree.extend(child for child in children[process.pid] if child.pid != root)
    return trees


@dataclass(frozen=True)
class _Usage:
    cpu: float
    ended_children_cpu: float
    memory: int


def _usage(processes: set[psutil.Process]) -> dict[int, _Usage]:
    usage = {}
    for process in processes:
        try:
            cpu, memory = process.cpu_times(), process.memory_info()
            usage[process.pid] = _Usage(cpu.user + cpu.system, cpu.children_user + cpu.children_system, memory.rss)
        except psutil.AccessDenied:
            usage[process.pid] = _Usage(0, 0, 0)
        except psutil.NoSuchProcess:
            continue
    return usage


def _in_family_order(launches: list[LaunchRecord]) -> Iterator[tuple[LaunchRecord, int]]:
    children: dict[int | None, list[LaunchRecord]] = defaultdict(list)
    earlier: dict[str | None, int] = {}
    for launch in launches:
        children[earlier.get(launch["parent_id"])].append(launch)
        earlier[launch["launch_id"]] = launch["pid"]

    def family(parent: int | None, depth: int) -> Iterator[tuple[LaunchRecord, int]]:
        for launch in children[parent]:
            yield launch, depth
            yield from family(launch["pid"], depth + 1)

    return family(None, 0)
