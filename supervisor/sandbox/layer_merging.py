"""Moving what an ended seat wrote into its repository's layer.

A seat chose every name here, so no link is followed. Each move is one rename, so after a kill the next merge goes on.
"""

import os
import stat

from supervisor.base.locks import FOREVER, take_lock
from supervisor.base.safe_paths import ParentOf, open_directory
from supervisor.base.system import ABSENT, remove_tree
from supervisor.sandbox import layers

_LISTABLE = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_MAX_INSTALLS = 500
# An ended seat's keeper holds its directory until its leftover processes are gone.
_ENDING_SECONDS = 10
# Deeper than any cache. Below it a directory replaces its twin whole.
_MAX_DEPTH = 64


def merge_ended_seats(layer: str) -> None:
    """Merge every seat that has ended, whether or not its keeper lived to do it."""
    for name in os.listdir(f"{layer}/seats"):
        writes = layers.read_writes(directory := f"{layer}/seats/{name}")
        if writes is None:
            continue  # it is starting, or is only to be removed
        try:
            held = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
        except ABSENT:
            continue
        try:
            if take_lock(held, patience=0 if layers.is_alive(writes["pid"]) else _ENDING_SECONDS):
                _merge_seat(layer, directory)
        finally:
            os.close(held)


def _merge_seat(layer: str, seat: str) -> None:
    lock = layers.open_layer(layer)
    try:
        take_lock(lock, patience=FOREVER)
        if writes := layers.read_writes(seat):
            installs: list[str] = []
            for number, overlay in enumerate(writes["overlays"]):
                if overlay["is_kept"]:
                    installs += _Merge(layer, seat, writes["settings"], overlay).run(f"{seat}/{number}")
            if installs:
                _save_installs(layer, [*layers.installs_in(layer), *installs])
            os.unlink(f"{seat}/{layers.WRITES}")
    finally:
        os.close(lock)
    remove_tree(seat)


class _Merge:
    """One upper directory. What it replaces is moved into `seat`, which is removed afterwards."""

    def __init__(self, layer: str, seat: str, settings: str, overlay: "layers.Overlay") -> None:
        self._layer = layer
        self._seat = seat
        self._overlay = overlay
        self._users = [settings, ""] if overlay["shows_real"] else [settings]
        self._installs: list[str] = []

    def run(self, upper: str) -> list[str]:
        """Returns the paths of new installs."""
        try:
            os.chmod(upper, 0o700)
            if not os.listdir(upper):
                return []
        except ABSENT:
            return []
        target = open_directory("root", self._layer, create=True)
        for name in filter(None, self._overlay["path"].split("/")):
            deeper = self._directory(target, name)
            os.close(target)
            target = deeper
        self._merge(os.open(upper, _LISTABLE), target, self._overlay["path"], 0)
        return self._installs

    def _merge(self, source: int, target: int, path: str, depth: int) -> None:
        try:
            for name in os.listdir(source):
                try:
                    self._merge_entry(source, target, name, f"{path}/{name}", depth)
                except OSError:
                    continue  # the rest is still worth keeping
        finally:
            os.close(source)
            os.close(target)

    def _merge_entry(self, source: int, target: int, name: str, path: str, depth: int) -> None:
        mode = os.lstat(name, dir_fd=source).st_mode
        users = next(filter(None, (_mode_of(top + path) for top in self._users)), 0)
        was_remade = False
        if stat.S_ISDIR(mode):
            os.chmod(name, stat.S_IMODE(mode) | 0o700, dir_fd=source)  # a read-only directory cannot be moved
            was_remade = _is_opaque(source, name)
        has_twin = stat.S_ISDIR(mode) and stat.S_ISDIR(users or _mode_of(name, target))
        if has_twin and not was_remade and depth < _MAX_DEPTH:
            inner = self._directory(target, name)
            return self._merge(os.open(name, _LISTABLE, dir_fd=source), inner, path, depth + 1)
        self._set_aside(target, name)
        # The user's own file always wins, and a character device is the mark of a deleted one.
        if not users and (stat.S_ISDIR(mode) or stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
            os.rename(name, name, src_dir_fd=source, dst_dir_fd=target)
            if self._overlay["holds_programs"] and "/__pycache__" not in path:
                self._installs.append(path)
        return None

    def _directory(self, parent: int, name: str) -> int:
        """Open a directory of the layer, making it in place of whatever else is there."""
        mode = _mode_of(name, parent)
        if not stat.S_ISDIR(mode):
            self._set_aside(parent, name)
            os.mkdir(name, 0o755, dir_fd=parent)
        elif mode & 0o700 != 0o700:
            os.chmod(name, stat.S_IMODE(mode) | 0o700, dir_fd=parent)
        return os.open(name, _LISTABLE, dir_fd=parent)

    def _set_aside(self, directory: int, name: str) -> None:
        if mode := _mode_of(name, directory):
            if stat.S_ISDIR(mode):
                os.chmod(name, 0o700, dir_fd=directory)
            os.rename(name, f"{self._seat}/replaced-{os.urandom(8).hex()}", src_dir_fd=directory)


def _mode_of(path: str, directory: int | None = None) -> int:
    try:
        return os.lstat(path, dir_fd=directory).st_mode
    except OSError:
        return 0


def _is_opaque(directory: int, name: str) -> bool:
    """The kernel's mark on a directory that was deleted and made again."""
    try:
        return os.getxattr(f"/proc/self/fd/{directory}/{name}", "user.overlay.opaque", follow_symlinks=False) == b"y"
    except OSError:
        return False


def drop_replaced_installs(layer: str) -> None:
    lock = layers.open_layer(layer)
    try:
        take_lock(lock, patience=FOREVER)
        installs, dropped = layers.installs_in(layer), f"{layer}/seats/dropped-{os.urandom(8).hex()}"
        if not (replaced := [path for path in installs if os.path.lexists(path)]):
            return
        os.mkdir(dropped)
        for number, path in enumerate(replaced):
            try:
                with ParentOf(path, f"{layer}/root") as (directory, name):
                    os.rename(name, f"{dropped}/{number}", src_dir_fd=directory)
            except OSError:
                continue
        _save_installs(layer, [path for path in installs if path not in replaced])
    finally:
        os.close(lock)
    remove_tree(dropped)


def _save_installs(layer: str, paths: list[str]) -> None:
    """Every launch looks at each of them, so only the topmost and the latest are kept."""
    known = dict.fromkeys(paths)
    tops = [path for path in known if not any(path[:at] in known for at, each in enumerate(path) if each == "/")]
    with open(staged := f"{layer}/{layers.INSTALLS}.new", "wb") as file:
        file.write(os.fsencode("\0".join(tops[-_MAX_INSTALLS:])))
    os.replace(staged, f"{layer}/{layers.INSTALLS}")
