"""Ending the processes that a seat left running in its namespaces."""

import os
import time

from supervisor.base import kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

_NS_GET_USERNS, _NS_GET_PARENT = 0xB701, 0xB702
_SIGKILL, _SIGTERM = 9, 15
_GRACE_SECONDS = 0.5


def end(mount_namespace: int, wait: "Callable[[float], object]") -> int:
    """Returns how many there were. `wait` lets so many seconds pass."""
    return end_all(lambda: members(mount_namespace, _all_pids()), wait)


def end_unkept(launch_ids: "Iterable[str]") -> None:
    """For ended seats whose keepers may have been killed. Their processes are known by the `/tmp` that they see."""
    marks = [os.fsencode(f"/seats/{each}/tmp /tmp ") for each in launch_ids]

    def is_left(pid: int) -> bool:
        try:
            if os.readlink(f"/proc/{pid}/ns/user") == ours:
                return False
            with open(f"/proc/{pid}/mountinfo", "rb") as file:
                mounts = file.read()
        except OSError:
            return False
        return any(mark in mounts for mark in marks)

    if marks:
        ours = os.readlink("/proc/self/ns/user")
        end_all(lambda: list(filter(is_left, _all_pids())))


def _all_pids() -> "Iterable[int]":
    return map(int, filter(str.isdecimal, os.listdir("/proc")))


def end_all(find: "Callable[[], list[int]]", wait: "Callable[[float], object]" = time.sleep) -> int:
    """Ask the processes that are found to end, and then kill until none is. Returns how many there were at first."""
    found = find()
    send(found, _SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    while found and (left := find()):
        if time.monotonic() < deadline:
            wait(0.01)
        elif not send(left, _SIGKILL):
            break  # another user's, as after `sudo` in a seat without a sandbox
    return len(found)


def send(pids: list[int], number: int) -> bool:
    """False if every one of them is beyond our rights."""
    refused = 0
    for pid in pids:
        try:
            os.kill(pid, number)
        except OSError as error:
            refused += isinstance(error, PermissionError)
    return refused < len(pids)


def members(mount_namespace: int, among: "Iterable[int]") -> list[int]:
    """The live processes in the seat's user namespace, or in one beneath it."""
    owner = kernel.call("ioctl", mount_namespace, _NS_GET_USERNS)
    seats, ours = os.fstat(owner).st_ino, os.readlink("/proc/self/ns/user")
    os.close(owner)
    if ours == f"user:[{seats}]":
        return []
    found = []
    for pid in among:
        try:
            # A zombie has no mount namespace left.
            if os.readlink(f"/proc/{pid}/ns/user") != ours and _is_beneath(f"/proc/{pid}/ns/user", seats):
                os.readlink(f"/proc/{pid}/ns/mnt")
                found.append(pid)
        except OSError:
            continue
    return found


def _is_beneath(namespace_path: str, ancestor: int) -> bool:
    """Raises OSError on reaching the top without a match."""
    namespace = os.open(namespace_path, os.O_RDONLY)
    try:
        while os.fstat(namespace).st_ino != ancestor:
            parent = kernel.call("ioctl", namespace, _NS_GET_PARENT)
            os.close(namespace)
            namespace = parent
        return True
    finally:
        os.close(namespace)
