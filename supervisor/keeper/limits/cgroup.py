"""A cgroup (version 2) for one seat, in which the kernel stops what grows faster than the keeper looks."""

import os
import time

from supervisor.base.system import read_regular

_PREFIX = "agent-compose-"
# `pids.max` counts threads, and a runtime such as Go's or the JVM starts some for each core.
_THREADS_A_PROCESS = 128
_CONTROLLERS = {"memory": "memory", "processes": "pids"}
_OWN_BOUNDS = ("memory.max", "memory.high", "cpu.max")
_ABANDONED_SECONDS = 60


def own_cgroup() -> str | None:
    """The directory of this process's cgroup, on a machine that has only version 2."""
    entry = _text("/proc/self/cgroup")
    return f"/sys/fs/cgroup{entry.removeprefix('0::')}" if entry.startswith("0::/") and "\n" not in entry else None


def make(own: str, launch_id: str, limits: dict[str, float]) -> str | None:
    """Make a seat's cgroup beside `own`, since one that holds processes can have no bounded ones beneath it.

    None where the place is not delegated to this user, or where leaving `own` would shed what was set for it.
    """
    parent, name = os.path.split(own)
    wanted = {controller for key, controller in _CONTROLLERS.items() if key in limits}
    is_bounded = any(_text(f"{own}/{bound}").partition(" ")[0] not in ("", "max") for bound in _OWN_BOUNDS)
    if (is_bounded and not name.startswith(_PREFIX)) or name.endswith(".service"):
        return None
    if not wanted or not wanted <= set(_text(f"{parent}/cgroup.subtree_control").split()):
        return None
    path = f"{parent}/{_PREFIX}{launch_id}"
    try:
        if os.geteuid() == 0 or os.stat(parent).st_uid != os.geteuid():  # root can write any, but was given none
            return None
        _remove_abandoned(parent)
        os.mkdir(path)
        if "memory" in limits:
            _write(f"{path}/memory.max", int(limits["memory"]))
            if os.path.exists(f"{path}/memory.swap.max"):
                _write(f"{path}/memory.swap.max", 0)
        tasks = [int(text) for text in [_text(f"{own}/pids.max")] if text.isdecimal()]
        if tasks := tasks + ([int(limits["processes"]) * _THREADS_A_PROCESS] if "processes" in limits else []):
            _write(f"{path}/pids.max", min(tasks))
    except OSError:
        remove(path)
        return None
    return path


def join(path: str) -> None:
    """Move this process there. If that is refused, the keeper's own measuring still holds the limits."""
    try:
        _write(f"{path}/cgroup.procs", os.getpid())
    except OSError:
        remove(path)


def members(path: str) -> set[int]:
    return set(map(int, _text(f"{path}/cgroup.procs").split()))


def limit_hit(path: str) -> str | None:
    """The key of the limit for which the kernel has killed a process or refused one."""
    for key, file, event in (("memory", "memory.events", "oom"), ("processes", "pids.events", "max")):
        counts = dict(line.split() for line in _text(f"{path}/{file}").splitlines())
        if counts.get(event, "0") != "0":
            return key
    return None


def remove(path: str) -> None:
    try:
        os.rmdir(path)
    except OSError:
        return  # something still runs there, and a later launch removes it


def _remove_abandoned(parent: str) -> None:
    for path in (f"{parent}/{name}" for name in os.listdir(parent) if name.startswith(_PREFIX)):
        if os.stat(path).st_mtime < time.time() - _ABANDONED_SECONDS:
            remove(path)


def _text(path: str) -> str:
    try:
        return os.fsdecode(read_regular(path, 1 << 24) or b"").strip()
    except OSError:
        return ""


def _write(path: str, number: int) -> None:
    with open(path, "w") as file:
        file.write(str(number))
