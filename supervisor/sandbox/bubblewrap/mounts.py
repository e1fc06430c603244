"""Pins and hides inside a seat's mount namespace. The hand-off makes them and the keeper puts them back."""

import os
import stat

from supervisor.base import kernel
from supervisor.base.locks import FOREVER, take_lock
from supervisor.base.safe_paths import ParentOf, open_directory
from supervisor.base.system import ABSENT, PLACEHOLDER_NS, write_new

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container

    from supervisor.base.plans import Protection

    Cloner = Callable[[str, bool], int]
    """Takes a path outside the seat and whether it is to be read-only, and returns what `clone` does."""

SEAT_DIRECTORY = "/run/agent-compose"
_MASKS = "/run/agent-compose-masks"

_AT_FDCWD, _NOFOLLOW, _EMPTY_PATH, _RECURSIVE = -100, 0x100, 0x1000, 0x8000
_CLONE = 1 | os.O_CLOEXEC
_FROM_DESCRIPTOR = 4
# Read-only, nosuid and nodev: a nested bubblewrap then has no flag to add, which it could not do to a link.
_READ_ONLY = kernel.words(8, 0b111, 0, 0, 0)
_NO_SUID_OR_DEVICES = kernel.words(8, 0b110, 0, 0, 0)
_PRIVATE = kernel.words(8, 0, 0, 1 << 18, 0)
_SHARED = kernel.words(8, 0, 0, 1 << 20, 0)
_NS_GET_USERNS = 0xB701
_EPERM, _EIO, _EACCES, _EROFS = 1, 5, 13, 30
INNER_GIT_DIRECTORIES = ("modules", "worktrees")


def hold_placeholders(protections: "list[Protection]") -> list[int]:
    """Lock each directory that may need a placeholder. Whoever lets go last removes them."""
    directories = {each["path"].rpartition("/")[0] for each in protections if each["absent"] is not None}
    locks = []
    for directory in set(map(_locked_for, directories)):
        try:
            locks.append(os.open(directory, os.O_RDONLY | os.O_DIRECTORY))
        except ABSENT:
            continue
        take_lock(locks[-1], shared=True, patience=FOREVER)
    return locks


def _locked_for(directory: str) -> str:
    """A repository's lock covers its submodules and worktrees, which can outnumber the descriptors that we may open."""
    parts = directory.split("/")
    for depth, name in enumerate(parts):
        if name in INNER_GIT_DIRECTORIES and os.path.isfile(f"{(outer := '/'.join(parts[:depth]))}/config"):
            return outer
    return directory


def make_placeholders(protections: "list[Protection]") -> None:
    """A mount needs something to cover. Its odd date marks a placeholder as ours, until somebody changes it."""
    for each in protections:
        path, absent = each["path"], each["absent"]
        if absent is not None and absent != "remove" and not os.access(path, os.F_OK, follow_symlinks=False):
            _try_placeholder(path, absent)


def _try_placeholder(path: str, content: str | bytes) -> None:
    try:
        with ParentOf(path) as (directory, name):
            _make_placeholder(directory, name, content)
    except (*ABSENT, FileExistsError):
        pass  # another launch has made it, or there is nowhere for it to be
    except OSError as error:
        # The seat could not make it either, unless the directory is ours and so the seat's to chmod.
        if error.errno not in (_EPERM, _EACCES, _EROFS) or _is_ours_but_shut(error, path):
            raise OSError(error.errno, error.strerror, path) from None


def _is_ours_but_shut(error: OSError, path: str) -> bool:
    return error.errno == _EACCES and os.stat(path.rpartition("/")[0]).st_uid == os.geteuid()


def _make_placeholder(directory: int, name: str, content: str | bytes) -> None:
    dates = (PLACEHOLDER_NS, PLACEHOLDER_NS)
    if isinstance(content, str):
        os.mkdir(name, dir_fd=directory)
        os.utime(name, ns=dates, dir_fd=directory, follow_symlinks=False)
        return
    # Linked into place whole: a harness fails on settings that are still empty.
    staged = f"{name}.{os.urandom(4).hex()}.lock"
    write_new(staged, content, 0o644, directory)
    try:
        os.utime(staged, ns=dates, dir_fd=directory, follow_symlinks=False)
        os.link(staged, name, src_dir_fd=directory, dst_dir_fd=directory, follow_symlinks=False)
    except PermissionError:  # no hard links on this file system, and the pin must not be left out
        write_new(name, content, 0o644, directory)
        os.utime(name, ns=dates, dir_fd=directory, follow_symlinks=False)
    finally:
        os.unlink(staged, dir_fd=directory)


def join(mount_namespace: int) -> int:
    """Enter a mount namespace with the power to mount in it. Returns the user namespace that owns it."""
    owner = join_owner_of(mount_namespace)
    kernel.call("setns", mount_namespace, kernel.CLONE_NEWNS)
    return owner


def join_owner_of(mount_namespace: int) -> int:
    owner = kernel.call("ioctl", mount_namespace, _NS_GET_USERNS)
    kernel.call("setns", owner, kernel.CLONE_NEWUSER)
    return owner


def make_masks() -> None:
    """Make the things that cover hidden paths."""
    os.makedirs(SEAT_DIRECTORY, 0o700, exist_ok=True)
    os.mkdir(_MASKS)
    kernel.call("mount", b"tmpfs", _MASKS.encode(), b"tmpfs", 0, None)
    os.mkdir(f"{_MASKS}/directory", 0o500)
    write_new(f"{_MASKS}/hide", b"", 0o400)
    write_new(f"{_MASKS}/close", b"", 0)
    make_read_only(_MASKS)


def absent(protections: "list[Protection]") -> set[str]:
    """Most hidden paths do not exist. One that appears after this is the keeper's to cover."""
    missing = set()
    for path in [each["path"] for each in protections]:
        try:
            os.lstat(path)
        except ABSENT:
            missing.add(path)
        except OSError:
            continue  # a directory that a seat shut is no proof that nothing is in it
    return missing


def protect(protections: "list[Protection]", in_place: "Container[str]", clone_source: "Cloner") -> None:
    """One failure is raised only after the rest are in place, since a running seat could arrange it."""
    failure = None
    for each in protections:
        operation, path = each["operation"], each["path"]
        if path in in_place or (operation == "stand-in" and not _make_place_for_stand_in(path)):
            continue
        try:
            # In here we can search all of the user's own directories, so one that stays shut is shut to the seat too.
            mode = os.lstat(path).st_mode
        except (*ABSENT, PermissionError):
            continue
        except OSError as error:
            failure = failure or error
            continue
        try:
            source = path
            if operation in ("hide", "close"):
                if stat.S_ISLNK(mode):  # it has appeared since planning
                    path = os.path.realpath(path)
                    mode = os.stat(path).st_mode
                    if path in in_place:
                        continue
                source = f"{_MASKS}/{'directory' if stat.S_ISDIR(mode) else operation}"
            elif "source" in each and not stat.S_ISLNK(mode):
                _cover(path, each["source"], clone_source, read_only=operation != "copy")
                continue
            bind(source, path, read_only=operation != "anchor")
        except ABSENT:
            continue
        except OSError as error:
            failure = failure or error
    if failure:
        raise failure


def _make_place_for_stand_in(path: str) -> bool:
    try:
        os.close(open_directory(path, create=True))
        return not os.listdir(path)
    except OSError:
        return False


def _cover(path: str, source: str, clone_source: "Cloner", *, read_only: bool) -> None:
    try:
        tree = clone_source(source, read_only)
    except ABSENT:  # unlike an absent `path`, this would leave something open
        raise OSError(_EIO, "what should cover it is gone", path) from None
    try:
        attach(tree, path)
    finally:
        os.close(tree)


def clone_path(path: str, read_only: bool, root: str = "/") -> int:
    with ParentOf(path, root) as (directory, name):
        return clone(name, directory, read_only=read_only)


def bind(source: str, target: str, directory: int = _AT_FDCWD, *, read_only: bool, devices: bool = False) -> None:
    """Mount `source`, with the mounts beneath it, at `target`."""
    tree = clone(source, directory, read_only=read_only, devices=devices)
    try:
        attach(tree, target)
    finally:
        os.close(tree)


def clone(source: str, directory: int, *, read_only: bool, devices: bool = False) -> int:
    """A copy of `source` and the mounts beneath it, which is in no namespace yet."""
    flags = _CLONE | _NOFOLLOW | _RECURSIVE
    tree = kernel.call("syscall", kernel.OPEN_TREE, directory, os.fsencode(source), flags, about=source)
    try:
        if not devices:
            wanted = _READ_ONLY if read_only else _NO_SUID_OR_DEVICES
            kernel.call("syscall", kernel.MOUNT_SETATTR, tree, b"", _EMPTY_PATH | _RECURSIVE, wanted, len(wanted))
    except OSError:
        os.close(tree)
        raise
    return tree


def attach(tree: int, target: str, directory: int = _AT_FDCWD) -> None:
    place = (directory, os.fsencode(target), _FROM_DESCRIPTOR)
    kernel.call("syscall", kernel.MOVE_MOUNT, tree, b"", *place, about=target)


def make_read_only(path: str) -> None:
    """Only the mount at `path`, and not those beneath it."""
    kernel.call("syscall", kernel.MOUNT_SETATTR, _AT_FDCWD, os.fsencode(path), 0, _READ_ONLY, len(_READ_ONLY))


def cut_off_from_the_host() -> None:
    """bubblewrap lets later mounts through, such as a plugged-in disk, and they would arrive writable."""
    kernel.call("syscall", kernel.MOUNT_SETATTR, _AT_FDCWD, b"/", _RECURSIVE, _PRIVATE, len(_PRIVATE))


def share_with_nested_sandboxes() -> None:
    """What the keeper restores later then also reaches a harness's own sandbox."""
    kernel.call("syscall", kernel.MOUNT_SETATTR, _AT_FDCWD, b"/", _RECURSIVE, _SHARED, len(_SHARED))
