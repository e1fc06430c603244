"""Making sockets in a seat's network namespace, in a process of its own that hands them to the service."""

import os

from supervisor.base import channel, kernel
from supervisor.base.cpython import socket
from supervisor.sandbox.bubblewrap import mounts

_SERVICE = 0
_SIOCGSKNS = 0x894C


def make(namespace: int, member: int, family: int, count: int) -> None:
    """`namespace` is the seat's for mounts, and `member` any socket of its network's."""
    kernel.forbid_tracing()
    mounts.join_owner_of(namespace)
    kernel.call("setns", kernel.call("ioctl", member, _SIOCGSKNS), kernel.CLONE_NEWNET)
    channel.send(_SERVICE, None, [socket.socket(family).detach() for _ in range(count)])
    os._exit(0)
