"""Showing a seat that already runs one more directory, read-only."""

import errno
import os

from supervisor.base import kernel
from supervisor.base.safe_paths import ParentOf, open_directory
from supervisor.base.system import reap
from supervisor.sandbox.bubblewrap import mounts

_DETACH = 2


def show_in_running_seat(pid: int, path: str) -> str | None:
    """Returns why it could not. It is done in a child, since joining the seat's namespaces cannot be undone."""
    child = os.fork()
    if child == 0:
        error_number = errno.EIO
        try:
            _mount(os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY), path)
            error_number = 0
        except OSError as error:
            error_number = error.errno or error_number
        finally:
            os._exit(error_number)
    status = reap(child)
    return os.strerror(status if status > 0 else errno.EINTR) if status else None


def _mount(namespace: int, path: str) -> None:
    kernel.forbid_tracing()  # this process holds the hidden variables
    mounts.join_owner_of(namespace)
    # The seat's namespace lacks the directory, and in the machine's we may not copy a mount. In a copy of that we may.
    kernel.call("unshare", kernel.CLONE_NEWNS)
    mounts.cut_off_from_the_host()
    with ParentOf(path) as (directory, name):
        tree = mounts.clone(name, directory, read_only=True)
    kernel.call("setns", namespace, kernel.CLONE_NEWNS)
    if not os.fstat(place := open_directory(path, create=True)).st_nlink:  # an earlier one, which has been removed
        os.fchdir(place)
        kernel.call("umount2", b".", _DETACH)
    mounts.attach(tree, ".", open_directory(path, create=True))
