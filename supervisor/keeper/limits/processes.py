"""The processes that count as a seat's, also those that have left its process tree."""

import contextlib
from collections.abc import Iterator

import psutil

from supervisor.base.environment import LAUNCH_ID
from supervisor.base.seat_state import SeatState
from supervisor.keeper.limits import cgroup
from supervisor.sandbox import stragglers

_CHILD = "AGENT_COMPOSE_CHILD"


class SeatProcesses:
    def __init__(self, seat: SeatState, namespace: int | None) -> None:
        self._seat, self._namespace = seat, namespace
        self._own: dict[int, psutil.Process] = {}
        self._others: set[int] = set()
        """Each is judged once, so that a look costs little on a busy machine."""

    def find(self) -> list[psutil.Process]:
        """Those that are alive now."""
        pids = set(psutil.pids())
        self._own = {pid: process for pid, process in self._own.items() if pid in pids and process.is_running()}
        self._others &= pids
        new = pids - self._own.keys() - self._others
        joined = self._related(new)
        self._others |= new - joined
        for pid in joined:
            with contextlib.suppress(psutil.Error):
                self._own[pid] = psutil.Process(pid)
        return list(self._counted())

    def _related(self, pids: set[int]) -> set[int]:
        """The harness, what is in its cgroup, what is in its namespace or else has its launch id, and all beneath."""
        group = self._seat.get("cgroup")
        found = pids & {self._seat["pid"], *(cgroup.members(group) if group else ())}
        if self._namespace is not None:
            found.update(stragglers.members(self._namespace, pids))
        parents = {}
        for pid in pids - found:
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                parents[pid] = process.ppid()
                if self._namespace is None and process.environ().get(LAUNCH_ID) == self._seat["launch_id"]:
                    found.add(pid)
        while more := {pid for pid, parent in parents.items() if parent in found or parent in self._own} - found:
            found |= more
        return found

    def _counted(self) -> Iterator[psutil.Process]:
        for process in self._own.values():
            with contextlib.suppress(psutil.Error):
                if process.status() != psutil.STATUS_ZOMBIE and not self._serves_a_child(process):
                    yield process

    def _serves_a_child(self, process: psutil.Process) -> bool:
        """A dispatched child has limits of its own. None runs in its parent's namespace."""
        if self._namespace is not None:
            return False
        try:
            return process.environ().get(_CHILD) not in (None, self._seat["env"].get(_CHILD))
        except (psutil.AccessDenied, OSError):
            return False


def memory_of(processes: list[psutil.Process], limit: float) -> int:
    """Their resident memory. Where that is over `limit` it is measured again, slowly, counting shared pages once."""
    resident = {}
    for process in processes:
        with contextlib.suppress(psutil.Error):
            resident[process] = process.memory_info().rss
    for process in list(resident) if sum(resident.values()) > limit else ():
        try:
            full = process.memory_full_info()
            resident[process] = getattr(full, "pss", full.uss)  # macOS has only the second
        except psutil.AccessDenied:
            continue
        except psutil.Error:
            del resident[process]
    return sum(resident.values())


def cpu_seconds_of(processes: list[psutil.Process], but_for: int | None) -> float:
    """What they and their ended children have used. Of the process `but_for`, only its children count."""
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            used = process.cpu_times()
            total += used.children_user + used.children_system + (used.user + used.system) * (process.pid != but_for)
    return total
