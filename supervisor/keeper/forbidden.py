"""Setting aside a file that a seat must not make, where no placeholder can hold its place."""

import os
import time

from policies import IS_MACOS
from supervisor.base.safe_paths import ParentOf
from supervisor.base.system import ABSENT
from supervisor.keeper.placeholders import is_placeholder_file

_CLOCK_SLACK_NS = 100_000_000


def set_aside(path: str, began_ns: int) -> str | None:
    """Rename it, even if the seat has shut the directories behind it. Returns its new path, if there was one."""
    try:
        return _rename(path, began_ns)
    except PermissionError:
        _open_up(os.path.dirname(path))
        return _rename(path, began_ns)


def _rename(path: str, began_ns: int) -> str | None:
    suffix = f".removed-{time.time_ns()}"
    try:
        with ParentOf(path) as (directory, name):
            status = os.stat(name, dir_fd=directory, follow_symlinks=False)
            # A placeholder from before this launch is pinned, and the keeper that made it would only make it again.
            if is_placeholder_file(status) and status.st_ctime_ns < began_ns - _CLOCK_SLACK_NS:
                return None
            os.rename(name, name + suffix, src_dir_fd=directory, dst_dir_fd=directory)
    except ABSENT:
        return None
    return path + suffix


def _open_up(path: str) -> None:
    if not os.access(parent := os.path.dirname(path), os.X_OK | os.R_OK * IS_MACOS) and parent != path:
        _open_up(parent)
    if IS_MACOS:  # it cannot open a shut directory, but it can change a mode without following a link
        with ParentOf(path) as (directory, name):
            mode = os.lstat(name, dir_fd=directory).st_mode & 0o7777 | 0o700
            os.chmod(name, mode, dir_fd=directory, follow_symlinks=False)
        return
    with ParentOf(f"{path}/") as (directory, _):
        os.chmod(f"/proc/self/fd/{directory}", os.fstat(directory).st_mode & 0o7777 | 0o700)
