"""Whether a seat has gone over one of its usage limits."""

import os
import shlex
import signal
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from policies.formats.sizes import size_text
from supervisor.base.environment import LAUNCH_ID, seat_directory
from supervisor.base.seat_state import SeatState
from supervisor.base.tree_walk import disk_sizes
from supervisor.keeper.faults import attempt
from supervisor.keeper.limits import cgroup
from supervisor.keeper.limits.processes import SeatProcesses, cpu_seconds_of, memory_of
from supervisor.keeper.record import KeptRecord
from supervisor.keeper.seat_process import SeatProcess
from supervisor.sandbox import stragglers

if TYPE_CHECKING:
    from supervisor.base.seat_record import Tokens

# A large /tmp is measured over several looks, so that the keeper goes on with its other work.
_WALK_SECONDS = 0.025
# The share of a core that counts as work: of the harness's commands, or of a seat whose harness publishes nothing.
_BUSY_COMMANDS, _BUSY_SEAT = 0.1, 0.005
_LONGEST_SAMPLE_SECONDS = 30
_FAILED_READS = 3


class LimitWatch:
    """Times are monotonic, so they leave out the hours for which a laptop sleeps."""

    def __init__(self, seat: SeatState, namespace: int | None, record: KeptRecord) -> None:
        self._seat, self._limits, self._record = seat, seat["plan"]["limits"], record
        self._processes = SeatProcesses(seat, namespace)
        self._began = self._active = self._sampled = time.monotonic()
        self._cpu_seconds = 0.0
        self._last_activity: float | None = None
        self._walk: Iterator[int] | None = None
        self._walked_bytes = 0
        self._checks = {
            "minutes": self._minutes,
            "dollars": self._dollars,
            "processes": self._count,
            "memory": self._memory,
            "tmp": self._tmp,
            "idleMinutes": self._idle,
        }

    def excess(self) -> str | None:
        """Why the seat must be stopped, if it must. A check that fails keeps no other from being made."""
        found: list[str | None] = [self.kernels_verdict()]
        for key, check in self._checks.items():
            if key in self._limits and not any(found):
                attempt(self._seat, f"hold {key}", lambda: found.append(_cause(key, check(self._limits[key]))))  # noqa: B023
        return next(filter(None, found), None)

    def kernels_verdict(self) -> str | None:
        """It is also the cause of an end that the keeper did not bring about."""
        key = (group := self._seat.get("cgroup")) and cgroup.limit_hit(group)
        if key not in self._limits:
            return None
        what = f"{size_text(self._limits[key])} of memory" if key == "memory" else "its processes and threads"
        return _cause(key, f"it used up {what}")

    def stop_seat(self, harness: SeatProcess) -> None:
        """Hold the seat's commands still, so that none grows while the harness saves its conversation. Then end all."""

        def running() -> list[int]:
            return [process.pid for process in self._processes.find()]

        commands = [pid for pid in running() if pid != harness.pid]
        stragglers.send(commands, signal.SIGSTOP)
        harness.end()
        stragglers.send(commands, signal.SIGTERM)
        stragglers.send(commands, signal.SIGCONT)
        stragglers.end_all(running)

    def way_to_resume(self) -> str:
        if (record := self._record.now()) and record["name"]:
            return f"to go on, run acompose send {shlex.quote(record['name'])} TEXT"
        return "to go on, launch it again and resume the conversation"

    def _minutes(self, limit: float) -> str | None:
        return f"it ran for {_in_minutes(limit)}" if time.monotonic() - self._began >= limit * 60 else None

    def _dollars(self, limit: float) -> str | None:
        if self._record.watch and self._record.watch.failures >= _FAILED_READS:
            return "its transcripts cannot be read, so its cost is not known"
        record = self._record.now()
        if record and record["dollars"] is not None:
            return f"it cost ${record['dollars']:.2f}, of ${limit:g}" if record["dollars"] >= limit else None
        if record and record["tokens"] and _at_high_prices(record["tokens"]) >= limit:
            return f"its model has no known price, and at a high one it would have cost ${limit:g}"
        return None

    def _count(self, limit: float) -> str | None:
        count = len(self._processes.find())
        return f"it had {count:,} processes, of {limit:,.0f}" if count > limit else None

    def _memory(self, limit: float) -> str | None:
        used = memory_of(self._processes.find(), limit)
        if used > limit:  # processes that end during a measurement have their shared pages counted several times
            used = memory_of(self._processes.find(), limit)
        return f"it held {size_text(used)} of memory, of {size_text(limit)}" if used > limit else None

    def _tmp(self, limit: float) -> str | None:
        if self._walk is None:
            self._walk, self._walked_bytes = disk_sizes(_temporary_directory(self._seat)), 0
        deadline = time.monotonic() + _WALK_SECONDS
        for size in self._walk:
            self._walked_bytes += size
            if self._walked_bytes > limit:
                return f"its temporary files took more than {size_text(limit)}"
            if time.monotonic() > deadline:
                return None
        self._walk = None
        return None

    def _idle(self, limit: float) -> str | None:
        """A seat is active while its harness publishes events, and while a long command keeps a core at work."""
        record, now = self._record.now(), time.monotonic()
        if record and record["last_activity"] != self._last_activity:
            self._last_activity, self._active = record["last_activity"], now
        if now - self._sampled >= min(_LONGEST_SAMPLE_SECONDS, limit * 60 / 4):
            publishes = bool(record and record["turn"])
            used = cpu_seconds_of(self._processes.find(), self._seat["pid"] if publishes else None)
            if used - self._cpu_seconds > (_BUSY_COMMANDS if publishes else _BUSY_SEAT) * (now - self._sampled):
                self._active = now
            self._cpu_seconds, self._sampled = used, now
        return f"it did nothing for {_in_minutes(limit)}" if now - self._active >= limit * 60 else None


def _cause(key: str, excess: str | None) -> str | None:
    return excess and f"{excess} (launch.limits.{key})"


def _at_high_prices(tokens: "Tokens") -> float:
    """Dollars, at prices that few models exceed."""
    return (
        15 * tokens["input"] + 75 * tokens["output"] + 1.5 * tokens["cache_read"] + 30 * tokens["cache_write"]
    ) / 1e6


def _in_minutes(count: float) -> str:
    return f"{count:g} minute{'s' * (count != 1)}"


def _temporary_directory(seat: SeatState) -> str:
    """A nested seat's is among its parent's files: in that seat's /tmp, where it has a private one."""
    parents, name = seat_directory(seat["env"], seat["env"].get(LAUNCH_ID, "")), f"nested-{seat['launch_id']}"
    nested = [] if seat["token"] else [f"{parents}/tmp/{name}", f"{parents}/{name}"]
    return next(filter(os.path.isdir, nested), seat_directory(seat["env"], seat["launch_id"]))
