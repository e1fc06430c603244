"""Pins and hides inside a seat's mount namespace. The hand-off makes them and the keeper puts them back."""

import os
import stat

from supervisor.handoff import kernel
from supervisor.handoff.proof import ABSENT, PLACEHOLDER_NS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container

    Protection = tuple[str, str, str | bytes | None]
    """An operation, its path, and what to do about an absent path (see `policies.reach.Rule.absent`).

    anchor: cannot be renamed. pin: read-only. copy: pinned, behind the seat's own copy.
    hide: reads as empty. close: cannot be read.
    """

SEAT_DIRECTORY = "/run/agent-compose"
_MASKS = "/run/agent-compose-masks"

_AT_FDCWD, _NOFOLLOW, _EMPTY_PATH, _RECURSIVE = -100, 0x100, 0x1000, 0x8000
_CLONE = 1 | os.O_CLOEXEC
_FROM_DESCRIPTOR = 4
# Read-only, nosuid and nodev: a nested bubblewrap then has no flag to add, which it could not do to a link.
_READ_ONLY = kernel.words(8, 0b111, 0, 0, 0)
_SHARED = kernel.words(8, 0, 0, 1 << 20, 0)
_NS_GET_USERNS = 0xB701
_LOCK_SH = 1


def copy_name(index: int) -> str:
    return f"git-config-{index}"


def hold_placeholders(protections: "list[Protection]") -> list[int]:
    """Lock each directory that may need a placeholder. Whoever lets go last removes them."""
    locks = []
    for directory in {path.rpartition("/")[0] for _, path, absent in protections if absent is not None}:
        try:
            locks.append(os.open(directory, os.O_RDONLY | os.O_DIRECTORY))
        except ABSENT:
            continue
        kernel.call("flock", locks[-1], _LOCK_SH)
    return locks


def make_placeholders(protections: "list[Protection]") -> None:
    """A mount needs something to cover. Its odd date marks a placeholder as ours, until somebody changes it."""
    for _, path, absent in protections:
        if absent is None or absent == "remove" or os.access(path, os.F_OK, follow_symlinks=False):
            continue
        try:
            if isinstance(absent, bytes):
                # Linked into place whole: git dies on a `commondir` that is still empty.
                staged = f"{path}.{os.getpid()}.lock"
                _write(staged, absent, 0o644)
                os.utime(staged, ns=(PLACEHOLDER_NS, PLACEHOLDER_NS))
                try:
                    os.link(staged, path)
                finally:
                    os.unlink(staged)
            else:
                os.mkdir(path)
                os.utime(path, ns=(PLACEHOLDER_NS, PLACEHOLDER_NS))
        except (*ABSENT, FileExistsError, PermissionError):
            pass  # another launch has made it, or the seat could not make it either


def _write(path: str, data: bytes, mode: int) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        os.write(descriptor, data)
    finally:
        os.close(descriptor)


def join(mount_namespace: int) -> int:
    """Enter a mount namespace with the power to mount in it. Returns the user namespace that owns it."""
    owner = kernel.call("ioctl", mount_namespace, _NS_GET_USERNS)
    kernel.call("setns", owner, kernel.CLONE_NEWUSER)
    kernel.call("setns", mount_namespace, kernel.CLONE_NEWNS)
    return owner


def furnish(protections: "list[Protection]") -> None:
    """Make the things that get mounted, and each copy that the seat may change."""
    os.makedirs(SEAT_DIRECTORY, 0o700, exist_ok=True)
    os.mkdir(_MASKS)
    kernel.call("mount", b"tmpfs", _MASKS.encode(), b"tmpfs", 0, None)
    os.mkdir(f"{_MASKS}/directory", 0o500)
    _write(f"{_MASKS}/hide", b"", 0o400)
    _write(f"{_MASKS}/close", b"", 0)
    for index, (operation, path, _) in enumerate(protections):
        if operation == "copy" and os.path.isfile(path):
            with open(path, "rb", buffering=0) as real:
                _write(f"{SEAT_DIRECTORY}/{copy_name(index)}", real.readall(), 0o600)
            # git follows a link before it replaces a config, so it never meets the mount.
            os.symlink(f"{SEAT_DIRECTORY}/{copy_name(index)}", f"{_MASKS}/{copy_name(index)}")
    kernel.call("syscall", kernel.MOUNT_SETATTR, _AT_FDCWD, _MASKS.encode(), 0, _READ_ONLY, len(_READ_ONLY))


def protect(protections: "list[Protection]", in_place: "Container[str]" = ()) -> None:
    for index, (operation, path, _) in enumerate(protections):
        # Most hidden paths do not exist, and asking is cheaper than failing.
        if path in in_place or not os.access(path, os.F_OK, follow_symlinks=False):
            continue
        try:
            mode = os.lstat(path).st_mode
            source = path
            if operation in ("hide", "close"):
                if stat.S_ISLNK(mode):  # it has appeared since planning
                    path = os.path.realpath(path)
                    mode = os.stat(path).st_mode
                    if path in in_place:
                        continue
                source = f"{_MASKS}/{'directory' if stat.S_ISDIR(mode) else operation}"
            elif operation == "copy" and stat.S_ISREG(mode) and os.path.islink(f"{_MASKS}/{copy_name(index)}"):
                source = f"{_MASKS}/{copy_name(index)}"
            _bind(source, path, make_read_only=source == path and operation != "anchor")
        except ABSENT:
            continue


def _bind(source: str, target: str, make_read_only: bool) -> None:
    flags = _CLONE | _NOFOLLOW | _RECURSIVE
    tree = kernel.call("syscall", kernel.OPEN_TREE, _AT_FDCWD, os.fsencode(source), flags, about=source)
    try:
        if make_read_only:
            attributes = (_EMPTY_PATH | _RECURSIVE, _READ_ONLY, len(_READ_ONLY))
            kernel.call("syscall", kernel.MOUNT_SETATTR, tree, b"", *attributes, about=target)
        place = (_AT_FDCWD, os.fsencode(target), _FROM_DESCRIPTOR)
        kernel.call("syscall", kernel.MOVE_MOUNT, tree, b"", *place, about=target)
    finally:
        os.close(tree)


def share_with_nested_sandboxes() -> None:
    """What the keeper restores later then also reaches a harness's own sandbox."""
    kernel.call("syscall", kernel.MOUNT_SETATTR, _AT_FDCWD, b"/", _RECURSIVE, _SHARED, len(_SHARED))
