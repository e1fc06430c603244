"""Ending the processes that a seat left running in its namespaces."""

import os
import time

from supervisor.base import kernel

_NS_GET_USERNS, _NS_GET_PARENT = 0xB701, 0xB702
_SIGKILL, _SIGTERM = 9, 15
_GRACE_SECONDS = 0.5


def end(mount_namespace: int) -> int:
    """Returns how many there were."""
    found = _members(mount_namespace)
    _signal(found, _SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    while found and (left := _members(mount_namespace)):
        if time.monotonic() < deadline:
            time.sleep(0.01)
        else:
            _signal(left, _SIGKILL)
    return len(found)


def _signal(pids: list[int], number: int) -> None:
    for pid in pids:
        try:
            os.kill(pid, number)
        except OSError:
            continue


def _members(mount_namespace: int) -> list[int]:
    """The live processes in the seat's user namespace, or in one beneath it."""
    owner = kernel.call("ioctl", mount_namespace, _NS_GET_USERNS)
    seats, ours = os.fstat(owner).st_ino, os.readlink("/proc/self/ns/user")
    os.close(owner)
    if ours == f"user:[{seats}]":
        return []
    members = []
    for name in filter(str.isdecimal, os.listdir("/proc")):
        try:
            # A zombie has no mount namespace left.
            if os.readlink(f"/proc/{name}/ns/user") != ours and _is_beneath(f"/proc/{name}/ns/user", seats):
                os.readlink(f"/proc/{name}/ns/mnt")
                members.append(int(name))
        except OSError:
            continue
    return members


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
