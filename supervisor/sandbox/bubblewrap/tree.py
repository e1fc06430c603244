"""Building a seat's view of the files inside its mount namespace: the private home, its overlays, and what is opened.

bubblewrap shows the whole machine read-only, and once more as it really is at `HOST`. Every mount here is taken from
`HOST`, which is then detached.
"""

import os
import stat

from supervisor.base import kernel
from supervisor.base.safe_paths import ParentOf, open_directory
from supervisor.base.system import ABSENT
from supervisor.sandbox import cache_databases
from supervisor.sandbox.bubblewrap import mounts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal, TypedDict

    Kind = Literal["write", "read", "link", "empty", "temporary", "overlay"]

    class Mount(TypedDict):
        kind: Kind
        path: str
        source: str
        """The real path for `write` and `read`, or the target of a `link`."""

    from supervisor.base.plans import Protection
    from supervisor.sandbox.layers import Overlay

HOST = "/run/agent-compose-host"
_NO_SUID_OR_DEVICES, _DETACH = 2 | 4, 2
# Lower directories may change between mounts only without `index` and `xino`, which a kernel can have on by default.
# Without `volatile`, each unmount would sync the whole disk.
_FEATURES = "userxattr,index=off,xino=off,volatile"


class NoOverlay(OSError):
    """The kernel or the layer's file system cannot make the home's overlay."""


class Tree:
    def __init__(self, layer: str, uppers: str, settings: str, scratch: str) -> None:
        """`uppers` is the seat's directory in the `layer`. Without `scratch`, temporary directories are in memory."""
        self._layer = layer
        self._uppers = uppers
        self._settings = settings
        self._scratch = scratch

    def build(self, wanted: "list[Mount]", overlays: "list[Overlay]") -> set[str]:
        """`wanted` has each mount before those beneath it. Returns the places that need no further hiding."""
        hidden = set()
        temporary = [mount["path"] for mount in wanted if mount["kind"] == "temporary"]
        if self._scratch and "/tmp" in temporary:
            # Codex's sandbox looks up where /tmp is on its disk, and fails unless that path leads to it too.
            # So must the same path in each second mount of the disk, where `seats` is a temporary directory.
            state, _, seat = self._scratch.rpartition("/seats/")
            hidden.add(seats := f"{state}/seats")
            others = [path for path in temporary if path.endswith("/seats")]
            wanted = [*wanted, {"kind": "empty", "path": seats, "source": ""}]
            for place in (seats, *others):
                wanted.append({"kind": "write", "path": f"{place}/{seat}/tmp", "source": f"{self._scratch}/tmp"})
        numbers = {overlay["path"]: number for number, overlay in enumerate(overlays)}
        for mount in wanted:
            kind, path = mount["kind"], mount["path"]
            if kind == "overlay":
                self._overlay(overlays[numbers[path]], f"{HOST}{self._uppers}/{numbers[path]}")
            elif kind == "link":
                _link(mount["source"], path)
            elif kind == "temporary" and self._scratch:
                os.makedirs(HOST + (own := self._scratch + path), 0o700, exist_ok=True)
                _bind(own, path, read_only=False)
            elif kind in ("temporary", "empty"):
                os.makedirs(path, exist_ok=True)
                kernel.call(
                    "mount", b"tmpfs", os.fsencode(path), b"tmpfs", _NO_SUID_OR_DEVICES, b"mode=755", about=path
                )
            else:
                _bind(mount["source"], path, read_only=kind == "read")
        for mount in wanted:
            if mount["kind"] == "empty":  # only now, since the mounts beneath it needed places there
                mounts.make_read_only(mount["path"])
        return hidden

    def protect(self, protections: "list[Protection]", in_place: set[str]) -> None:
        """Add the pins and hides, which are the last things to be taken from `HOST`."""
        mounts.make_masks()
        mounts.protect(protections, in_place, lambda path, read_only: mounts.clone_path(path, read_only, HOST))
        kernel.call("umount2", HOST.encode(), _DETACH)
        os.rmdir(HOST)

    def _overlay(self, overlay: "Overlay", upper: str) -> None:
        """The user's settings are above their files, and those above the layer: no seat's file hides a later edit."""
        path = overlay["path"]
        tops = [self._settings, *[""] * overlay["shows_real"], *[f"{self._layer}/root"] * overlay["shows_layer"]]
        lowers = [lower for top in tops if (lower := _open(top + path)) is not None]
        os.mkdir(upper, os.fstat(lowers[0]).st_mode & 0o777 | 0o700 if lowers else 0o700)
        for name in overlay["databases"]:
            cache_databases.start_from_kept(self._layer, f"{path}/{name}", f"{upper}/{name}", HOST)
        os.mkdir(work := f"{upper}.work", 0o700)
        opened = [os.open(upper, os.O_PATH), os.open(work, os.O_PATH), *lowers]
        # By descriptor, so that no path needs escaping.
        upper_name, work_name, *lower_names = [f"/proc/self/fd/{descriptor}" for descriptor in opened]
        options = f"{_FEATURES},upperdir={upper_name},workdir={work_name},lowerdir={':'.join(lower_names)}"
        try:
            os.makedirs(path, exist_ok=True)
            if not overlay["shows_real"]:
                # The kernel would mount without extended attributes, and then not mark what a merge has to know.
                os.setxattr(work, "user.agent-compose", b"")
            place = (os.fsencode(path), b"overlay", _NO_SUID_OR_DEVICES, options.encode())
            kernel.call("mount", b"overlay", *place, about=f"an overlay on {path}")
        except OSError as error:
            if not overlay["shows_real"]:
                raise NoOverlay(error.errno, error.strerror, error.filename) from None
            self._show_read_only(path)
        finally:
            for descriptor in opened:
                os.close(descriptor)

    def _show_read_only(self, path: str) -> None:
        """For a file system that cannot be a lower one. Writes fail openly, and settings still lack their secrets."""
        _bind(path, path, read_only=True)
        for directory, _, names in os.walk(HOST + self._settings + path):
            for name in names:
                copy = f"{directory.removeprefix(HOST)}/{name}"
                _bind(copy, copy.removeprefix(self._settings), read_only=True)


def _open(path: str) -> int | None:
    """None if it is not there, or if a link leads to it: a seat can put one anywhere in the layer."""
    try:
        return open_directory(path, HOST)
    except OSError:
        return None


def _link(target: str, path: str) -> None:
    if not os.path.lexists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(target, path)


def _bind(source: str, path: str, read_only: bool) -> None:
    try:
        with ParentOf(source, HOST) as (directory, name):
            mode = os.lstat(name, dir_fd=directory).st_mode
            if stat.S_ISLNK(mode):  # it has taken the place of what was planned
                return
            if not os.path.lexists(path):
                os.makedirs(path if stat.S_ISDIR(mode) else os.path.dirname(path), exist_ok=True)
                if not stat.S_ISDIR(mode):
                    os.mknod(path)
            # A read-only mount does not stop writes to a device, so only a writable grant lets one be opened.
            devices = not read_only and f"{path}/".startswith("/dev/")
            mounts.bind(name, path, directory, read_only=read_only, devices=devices)
    except ABSENT:
        return
