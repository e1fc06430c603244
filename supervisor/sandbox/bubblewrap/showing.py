"""Changing what a seat that already runs can see.

A part of its view is built aside, with its pins and hides, and then laid over the old one in a single step. The old one
is not unmounted: that would take the pins and hides off a directory which a process still has open.
"""

import errno
import os
import stat

from policies.errors import Failure, cause_of
from supervisor.base import channel, kernel
from supervisor.base.safe_paths import ParentOf
from supervisor.base.system import ABSENT, reap
from supervisor.sandbox.bubblewrap import mounts
from supervisor.sandbox.bubblewrap.tree import HOST, Tree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypedDict

    from supervisor.base.plans import Protection
    from supervisor.sandbox.bubblewrap.tree import Mount

    class Part(TypedDict):
        top: str
        mounts: list[Mount]
        """The first is at the top."""
        protections: list[Protection]
        kept: list[str]
        """Directories beneath the top that stay the very mounts that they are."""
        frozen: list[str]
        """Old mounts that become read-only, for the processes that still stand in them."""


_DETACH, _NO_FOLLOW = 2, 8


def show_read_only(namespace: int, path: str) -> None:
    mount: Mount = {"kind": "read", "path": path, "source": path}
    show(namespace, {"top": path, "mounts": [mount], "protections": [], "kept": [], "frozen": []})


def show(namespace: int, part: "Part") -> list[str] | None:
    """Returns what had to be made to mount on. None if there is nothing at that path, or a link is on the way."""
    made: list[str] | None = _in_a_child(lambda: _lay_over(namespace, part))
    return made


def add(namespace: int, protections: "list[Protection]", links: dict[str, str]) -> list[str]:
    """Add pins and hides, and each link that is missing. Those in the seat's directory are replaced."""

    def work() -> list[str]:
        mounts.protect(protections, (), join_with_sources(namespace))
        made: list[str] = []
        for path, target in links.items():
            if path.startswith(f"{mounts.SEAT_DIRECTORY}/") and os.path.islink(path):
                os.unlink(path)
            if target and not os.path.lexists(path):
                try:
                    os.symlink(target, os.path.basename(path), dir_fd=_make_way(path, made))
                except OSError:
                    continue  # its place is read-only; the real path works all the same
                made.append(path)
        return made

    made: list[str] = _in_a_child(work)
    return made


def is_deleted(namespace: int, path: str) -> bool:
    """Whether the seat has there what was deleted or replaced outside. A mount stays with the file, not its name."""

    def work() -> bool:
        mounts.join(namespace)
        try:
            with ParentOf(path) as (directory, name):
                return not os.lstat(name, dir_fd=directory).st_nlink
        except OSError:
            return False

    return bool(_in_a_child(work))


def remove_places(namespace: int, made: list[str]) -> None:
    """For a seat that has ended. They would last in the layer, and look to later seats like the user's own."""

    def work() -> None:
        mounts.join(namespace)
        for path in reversed(made):
            try:
                with ParentOf(path) as (directory, name):
                    os.fchdir(directory)
                    _remove_place(name)
            except OSError:
                continue  # the seat has put something of its own there

    _in_a_child(work)


def _remove_place(name: str) -> None:
    while True:
        status = os.lstat(name)
        try:
            if stat.S_ISDIR(status.st_mode):
                return os.rmdir(name)
            kernel.call("umount2", os.fsencode(name), _DETACH | _NO_FOLLOW)
        except OSError as error:
            if error.errno == errno.EBUSY:
                kernel.call("umount2", os.fsencode(name), _DETACH)
            elif error.errno == errno.EINVAL and (stat.S_ISLNK(status.st_mode) or not status.st_size):
                return os.unlink(name)
            else:
                raise


def _in_a_child(work: "Callable[[], object]") -> "Any":
    """Joining the seat's namespaces cannot be undone."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            kernel.forbid_tracing()  # this process holds the hidden variables
            channel.send(writer, {"value": work()})
        except OSError as error:
            channel.send(writer, {"failure": cause_of(error)})
        finally:
            os._exit(0)
    os.close(writer)
    try:
        reply = channel.receive(reader)
    except EOFError:
        reply = {"failure": "the process that mounts has failed"}
    finally:
        os.close(reader)
        reap(child)
    if "failure" in reply:
        raise Failure(reply["failure"])
    return reply["value"]


def _join_from_aside(namespace: int) -> int:
    """Enter the seat's namespace. Returns another, to which we can go for what it lacks."""
    mounts.join_owner_of(namespace)
    # The seat's namespace lacks the source, and in the machine's we may not copy a mount. In a copy of that we may.
    kernel.call("unshare", kernel.CLONE_NEWNS)
    mounts.cut_off_from_the_host()
    aside = os.open("/proc/self/ns/mnt", os.O_RDONLY)
    kernel.call("setns", namespace, kernel.CLONE_NEWNS)
    return aside


def join_with_sources(namespace: int) -> "mounts.Cloner":
    """Enter the seat's namespace, with a way to fetch the sources of protections."""
    aside = _join_from_aside(namespace)

    def clone_source(path: str, read_only: bool) -> int:
        kernel.call("setns", aside, kernel.CLONE_NEWNS)
        try:
            return mounts.clone_path(path, read_only)
        finally:
            kernel.call("setns", namespace, kernel.CLONE_NEWNS)

    return clone_source


def _lay_over(namespace: int, part: "Part") -> list[str] | None:
    aside = _join_from_aside(namespace)
    top, made, is_there = part["top"], list[str](), os.path.lexists(part["top"])
    if part["mounts"][0]["kind"] == "empty" and is_there and not os.path.isdir(top):
        _make_place(_make_way(top, made), os.path.basename(top), top, made, is_directory=False)
        mounts.protect(
            part["protections"] or [{"operation": "close", "path": top, "absent": None}], (), mounts.clone_path
        )
        return made
    # A clone goes on sharing mounts with its original, so the keeper's repairs reach both.
    kept = {path: tree for path in part["kept"] if (tree := _clone(path, only_directory=True)) is not None}
    kernel.call("setns", aside, kernel.CLONE_NEWNS)
    if part["mounts"][0]["kind"] == "empty" and not is_there and not os.path.isdir(top):
        return None
    if (tree := _build(part, kept)) is None:
        return None
    kernel.call("setns", namespace, kernel.CLONE_NEWNS)
    for path in part["frozen"]:
        try:
            mounts.make_read_only(path)
        except OSError:
            continue  # a file there is open for writing
    directory, name = _make_way(top, made), os.path.basename(top)
    _make_place(directory, name, top, made, is_directory=stat.S_ISDIR(os.fstat(tree).st_mode))
    mounts.attach(tree, name, directory)
    return made


def _build(part: "Part", kept: dict[str, int]) -> int | None:
    def is_kept(path: str) -> bool:
        return f"{path}/".startswith(tuple(f"{top}/" for top in kept))

    top, protections = part["top"], [each for each in part["protections"] if not is_kept(each["path"])]
    wanted = [each for each in part["mounts"] if not is_kept(each["path"])]
    # On a directory of our own, so that no seat can rename anything on the way to the top meanwhile.
    ground = [first] if (first := f"/{top.split('/')[1]}") not in (top, "/run") else []
    empties = [_empty(path) for path in ground]
    machine = mounts.clone("/", os.open("/", os.O_PATH), read_only=False, devices=True)
    kernel.call("mount", b"tmpfs", b"/run", b"tmpfs", 0, None)
    os.mkdir(HOST)
    mounts.attach(machine, HOST)
    builder = Tree("", "", "", "")
    builder.build([*empties, *wanted, *map(_empty, kept)], [])
    for path, tree in kept.items():
        mounts.attach(tree, path)
    builder.protect(protections, set())
    return _clone(top, only_directory=False)


def _empty(path: str) -> "Mount":
    return {"kind": "empty", "path": path, "source": ""}


def _clone(path: str, only_directory: bool) -> int | None:
    try:
        with ParentOf(path) as (directory, name):
            if only_directory and not stat.S_ISDIR(os.lstat(name, dir_fd=directory).st_mode):
                return None
            return mounts.clone(name, directory, read_only=False, devices=True)  # with the flags that it has
    except ABSENT:
        return None


def _make_way(path: str, made: list[str]) -> int:
    """Open the directory that is to hold `path`. No link is followed, since the seat can put one anywhere."""
    directory, so_far = os.open("/", os.O_PATH), ""
    for name in path.split("/")[1:-1]:
        so_far += f"/{name}"
        _make_place(directory, name, so_far, made, is_directory=True)
        directory = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=directory)
    return directory


def _make_place(directory: int, name: str, path: str, made: list[str], *, is_directory: bool) -> None:
    try:
        status = os.lstat(name, dir_fd=directory)
    except FileNotFoundError:
        os.mkdir(name, dir_fd=directory) if is_directory else os.mknod(name, dir_fd=directory)
        made.append(path)
        return
    if not status.st_nlink:  # an earlier mount of something that has been removed, which takes no other
        os.fchdir(directory)
        kernel.call("umount2", os.fsencode(name), _DETACH)
        _make_place(directory, name, path, made, is_directory=is_directory)
    elif is_directory != stat.S_ISDIR(status.st_mode):
        raise OSError(errno.EEXIST, "the seat has something of its own in the way", path)
