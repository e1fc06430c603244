"""Makes this Python look like a Mac's to the product. `mac.py` has each process of an install load it at its start.

What only Linux has is taken away from our own modules, and left for libraries. What only macOS has is rebuilt.
"""

import ctypes
import fcntl
import os
import resource
import select
import socket
import sys
import time
from types import SimpleNamespace

OURS = ("policies", "harness_adapters", "supervisor")
LINUX_ONLY = {
    os: "pidfd_open O_PATH O_TMPFILE O_NOATIME memfd_create eventfd pipe2 getxattr setxattr listxattr removexattr "
    "copy_file_range splice fdatasync posix_fallocate sched_getaffinity getresuid setresuid waitid unshare setns",
    fcntl: "F_SETSIG F_SETPIPE_SZ F_SETLEASE F_OFD_SETLK F_OFD_SETLKW FICLONE",
    resource: "prlimit",
    select: "epoll POLLRDHUP",
    socket: "SO_PEERCRED SO_PASSCRED MSG_CMSG_CLOEXEC SOCK_CLOEXEC SOCK_NONBLOCK SOCK_SEQPACKET",
    time: "CLOCK_BOOTTIME",
}
MAX_SOCKET_PATH, UNLIMITED = 103, 2**63 - 1
NOTE_EXIT, NOTE_EXITSTATUS = 0x80000000, 0x04000000
PIDFD_OPEN, syscall = 434, ctypes.CDLL(None, use_errno=True).syscall


def pidfd_open(pid):
    """Not `os.pidfd_open`, which a Python built for older systems lacks."""
    if (descriptor := syscall(PIDFD_OPEN, pid, 0)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def is_called_by_us():
    """Whether the caller of our caller is the product, directly or through `pathlib`."""
    frame = sys._getframe(1).f_back
    while frame and frame.f_globals.get("__name__", "").startswith("pathlib"):
        frame = frame.f_back
    return bool(frame) and frame.f_globals.get("__name__", "").startswith(OURS)


def take_away(module, names):
    taken = {name: vars(module).pop(name) for name in names.split() if name in vars(module)}

    def find(name):
        if name not in taken or is_called_by_us():
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return taken[name]

    module.__getattr__ = find


def refuse_linux(event, args):
    if event in ("open", "os.listdir", "os.scandir", "os.chmod"):
        if str(args[0]).startswith(("/proc", "/sys/")) and is_called_by_us():
            raise FileNotFoundError(2, "No such file or directory", args[0])
    elif event == "ctypes.dlsym" and is_called_by_us():
        raise OSError(f"dlsym: symbol not found: {args[1]}")
    elif event in ("socket.bind", "socket.connect") and not isinstance(args[1], tuple):
        path = os.fsencode(args[1])
        if len(path) > MAX_SOCKET_PATH or path.startswith((b"\0", b"/proc")):
            raise OSError("AF_UNIX path too long, or of a kind that macOS lacks")


class Queue:
    """A kqueue with one EVFILT_PROC event. Like the real one, it refuses a process that has ended."""

    descriptor = None

    def control(self, changes, count, timeout=None):
        if changes:
            (self.event,) = changes
            if self.event.fflags & NOTE_EXITSTATUS and os.environ.get("RIG_STATUS_IS_THE_PARENTS"):
                raise PermissionError
            self.descriptor = pidfd_open(self.event.ident)
            if self._has_ended():
                raise ProcessLookupError
        if not (count and self._has_ended()):
            return []
        return [SimpleNamespace(data=self._status() if self.event.fflags & NOTE_EXITSTATUS else 0)]

    def fileno(self):
        return self.descriptor

    def _has_ended(self):
        return bool(select.select([self.descriptor], [], [], 0)[0])

    def _status(self):
        try:
            with open(f"/proc/{self.event.ident}/stat") as zombie:
                return int(zombie.read().split()[-1])
        except (OSError, IndexError):  # its parent has reaped it, and Linux 6.15 still tells
            info = memoryview(bytearray(64)).cast("I")
            info[0] = 8
            fcntl.ioctl(self.descriptor, 0xC040FF0B, info)
            return info[15]


def rebuild_calls(folders):
    getrlimit, setrlimit, getsockopt = resource.getrlimit, resource.setrlimit, socket.socket.getsockopt
    confstr, peer = os.confstr, socket.SO_PEERCRED

    def get_limit(kind):
        return (getrlimit(kind)[0], UNLIMITED) if kind == resource.RLIMIT_NOFILE else getrlimit(kind)

    def set_limit(kind, limits):
        if kind == resource.RLIMIT_NOFILE:
            if limits[0] == UNLIMITED:
                raise ValueError("current limit exceeds maximum limit")
            limits = min(limits[0], hard := getrlimit(kind)[1]), hard
        setrlimit(kind, limits)

    def get_option(self, *option):
        if option == (0, 2) and self.family == socket.AF_UNIX:  # LOCAL_PEERPID
            return int.from_bytes(getsockopt(self, socket.SOL_SOCKET, peer, 12)[:4], sys.byteorder)
        return getsockopt(self, *option)

    resource.getrlimit, resource.setrlimit, socket.socket.getsockopt = get_limit, set_limit, get_option
    if hasattr(os, "process_cpu_count"):  # Linux's own needs `sched_getaffinity`
        os.process_cpu_count = os.cpu_count
    os.confstr = lambda name: {65537: f"{folders}/T/", 65538: f"{folders}/C/"}.get(name) or confstr(name)


def become(root):
    """`root` holds the recording `sandbox-exec`, and what stands for the user's directory in /var/folders."""
    if hasattr(os, "__getattr__"):
        return  # `site` can run twice
    rebuild_calls(f"{root}/folders")
    for module, names in LINUX_ONLY.items():
        take_away(module, names)
    sys.addaudithook(refuse_linux)

    import policies
    from supervisor.base import macos

    macos.SANDBOX_EXEC = f"{root}/sandbox-exec"
    macos._select = SimpleNamespace(
        kqueue=Queue,
        kevent=lambda ident, _, fflags: SimpleNamespace(ident=ident, fflags=fflags),
        KQ_FILTER_PROC=-5,
        KQ_NOTE_EXIT=NOTE_EXIT,
    )
    # A process that `dispatch.calls` starts has loaded a few of our modules before `site`.
    for name, module in list(sys.modules.items()):
        if module is policies or (name.startswith(OURS) and hasattr(module, "IS_MACOS")):
            module.IS_MACOS = True
