"""Moving what an ended seat wrote into its repository's layer. It imports built-in modules only.

A seat chose every name here, so no link is followed. Each move is one rename, so after a kill the next merge goes on.
Running seats keep the generation of the layer that they began with, which shares its files with the next. So a file is
replaced and never rewritten.
"""

import os
import stat
import time

from supervisor.base.locks import FOREVER, PATIENCE_SECONDS, Lock
from supervisor.base.safe_paths import ParentOf
from supervisor.base.system import ABSENT, remove_tree
from supervisor.base.tree_walk import Cursor, open_listable, walk
from supervisor.sandbox import cache_databases, layer_generations, layers, saved_files, stragglers
from supervisor.sandbox.git_store.linked import absent_worktrees
from supervisor.sandbox.saved_files import DISK_FULL

_MAX_INSTALLS = 500
# The kernel's marks: on a directory that hides what is below it, and on one that it copied from below.
_OPAQUE, _COPIED = "user.overlay.opaque", "user.overlay.origin"
# A directory with one of these in it is one version of one thing, and a mixture of two versions would be broken.
_MANIFESTS = {"package.json", "pyvenv.cfg", "conda-meta", "Cargo.toml", "go.mod", "pubspec.yaml", ".git"}


def bring_up_to_date(
    layer: str, *, patience: float = PATIENCE_SECONDS, must_finish: bool = True, kept_seat: str = ""
) -> None:
    """Merge every seat that has ended, whether or not its keeper lived to do it. It removes nothing: see `sweep`.

    Waiting ends after `patience` seconds, and so does the work unless it `must_finish`.
    A keeper gives its own launch id as `kept_seat`, since it has ended that seat's processes already.
    """
    deadline = time.monotonic() + patience
    changing = Lock(f"{layer}/seats", is_directory=True, patience=patience)
    if not changing.acquire():
        return
    try:
        ended = {seat: writes for seat, writes in layers.seats_in(layer).items() if _has_ended(seat, writes, deadline)}
        # What still runs there is watched by nobody, and would go on writing in what is being merged.
        stragglers.end_unkept(set(map(os.path.basename, ended)) - {kept_seat})
        _merge_seats(layer, ended, FOREVER if must_finish else deadline)
    finally:
        changing.release()


def _has_ended(seat: str, writes: "layers.Writes", deadline: float) -> bool:
    # An ended seat's keeper holds this until the seat's leftover processes are gone.
    held = Lock(seat, is_directory=True, patience=deadline - time.monotonic())
    if layers.is_running(writes) or not held.acquire():
        return False
    held.release()
    return True


def _merge_seats(layer: str, ended: "dict[str, layers.Writes]", deadline: float) -> None:
    """A full disk or the deadline raises OSError, and the rest stays for the next merge."""
    uppers = [(upper, overlay, writes) for seat, writes in ended.items() for upper, overlay in _uppers(seat, writes)]
    # A seat of an earlier version recorded none.
    worktrees = {
        each["seat_directory"]: absent_worktrees(each.get("git_directories", ())).values() for each in ended.values()
    }
    for upper, overlay, writes in uppers:
        if not overlay["shows_real"]:
            for _ in saved_files.keep_copies(upper, writes["seat_directory"], overlay["path"]):
                _stop_after(deadline)
        for _ in saved_files.keep_edits(upper, writes["seat_directory"], overlay, writes["settings"]):
            _stop_after(deadline)
        for worktree in worktrees[writes["seat_directory"]]:
            for _ in saved_files.keep_worktree(upper, writes["seat_directory"], overlay, worktree):
                _stop_after(deadline)
    # These overlays sync nothing, so after a crash their files may be cut short, and no cache should get them.
    boot = layers.this_boot()
    kept = [each for each in uppers if each[1]["is_kept"] and each[2]["boot"] == boot and any(walk(each[0]))]
    replaced = set(filter(os.path.lexists, layers.installs_in(layer)))
    try:
        if kept or replaced:
            root = layer_generations.begin(layer, ended, lambda: _stop_after(deadline))
            _drop_installs(layer, root, replaced)
            for upper, overlay, writes in kept:
                for name in overlay["databases"]:
                    cache_databases.keep(root, f"{overlay['path']}/{name}", upper, name, writes["began_ns"])
                with Cursor(upper, open_up=True) as source, Cursor(root, open_up=True) as target:
                    _Merge(layer, overlay, source, target).run(writes["settings"], deadline)
    finally:
        layer_generations.publish(layer)
        for generation in layer_generations.spent(layer):
            discard(layer, generation, is_shown=True)
    for seat, writes in ended.items():
        for worktree in worktrees[writes["seat_directory"]]:
            for _ in saved_files.complete_worktree(f"{layer}/root", writes["seat_directory"], worktree):
                _stop_after(deadline)
        os.unlink(f"{seat}/{layers.WRITES}")
        discard(layer, seat)
    if (ended or replaced) and (installs := layers.installs_in(layer)):
        _save_installs(layer, [path for path in installs if path not in replaced])


def _uppers(seat: str, writes: "layers.Writes") -> "list[tuple[str, layers.Overlay]]":
    return [(upper, each) for at, each in enumerate(writes["overlays"]) if os.path.isdir(upper := f"{seat}/{at}")]


def _stop_after(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise TimeoutError


class _Merge:
    """One upper directory."""

    def __init__(self, layer: str, overlay: "layers.Overlay", source: Cursor, target: Cursor) -> None:
        self._layer = layer
        self._overlay = overlay
        self._source = source
        self._target = target

    def run(self, settings: str, deadline: float) -> None:
        path = self._overlay["path"]
        for name in filter(None, path.split("/")):
            self._enter_target(name)
        # For each level: the names that are left, and the user's own directories at that place.
        users = [settings + path, path] if self._overlay["shows_real"] else [settings + path]
        levels = [(os.listdir(self._source.directory), users)]
        while levels:
            _stop_after(deadline)
            names, users = levels[-1]
            if not names:
                levels.pop()
                if levels:
                    self._source.up()
                    self._target.up()
                continue
            name = names.pop()
            modes = {own: _mode_of(own) for own in (f"{directory}/{name}" for directory in users)}
            try:
                goes_deeper = self._move(name, next(filter(None, modes.values()), 0))
            except OSError as error:
                if error.errno in DISK_FULL:
                    raise
                continue  # one entry that cannot be moved must not hold up this seat's other writes, or later seats'
            if goes_deeper:
                self._source.down(name)
                self._enter_target(name)
                os.fchmod(self._target.directory, stat.S_IMODE(os.fstat(self._source.directory).st_mode))
                levels.append((os.listdir(self._source.directory), [own for own in modes if stat.S_ISDIR(modes[own])]))

    def _move(self, name: str, users_mode: int) -> bool:
        """Move one entry or leave it behind. True for a directory whose entries have to be merged one by one."""
        source, target = self._source.directory, self._target.directory
        mode = _mode_of(name, source)
        if stat.S_ISDIR(mode) and self._joins_what_is_there(name, users_mode):
            return True
        # The user's own file always wins, and a character device is the mark of a deleted one.
        is_wanted = not users_mode and (stat.S_ISDIR(mode) or stat.S_ISREG(mode) or stat.S_ISLNK(mode))
        if not is_wanted or stat.S_ISDIR(mode) or stat.S_ISDIR(_mode_of(name, target)):
            self._clear(name)
        if is_wanted:
            if self._overlay["holds_programs"] and "__pycache__" not in (*self._target.names, name):
                with open(f"{self._layer}/{layers.INSTALLS}", "ab") as file:
                    file.write(os.fsencode("/".join(("", *self._target.names, name))) + b"\0")
            os.rename(name, name, src_dir_fd=source, dst_dir_fd=target)
        return False

    def _joins_what_is_there(self, name: str, users_mode: int) -> bool:
        directory = open_listable(name, self._source.directory, open_up=True)  # a read-only one cannot be moved
        try:
            marks = os.listxattr(directory)
            was_remade = _OPAQUE in marks and os.getxattr(directory, _OPAQUE) == b"y"
            if users_mode and not stat.S_ISDIR(users_mode):
                return False
            if _COPIED in marks and not was_remade:  # it holds only the changes
                return True
            if not _MANIFESTS.isdisjoint(os.listdir(directory)):
                return False
            if not was_remade:
                return stat.S_ISDIR(users_mode or _mode_of(name, self._target.directory))
            if not users_mode or self._overlay["holds_programs"]:
                return False
            # The user's files come back, and the new ones stay beside them. Without the mark, a second try clears none.
            self._clear(name)
            os.removexattr(directory, _OPAQUE)
            return True
        finally:
            os.close(directory)

    def _enter_target(self, name: str) -> None:
        """Go into a directory of the layer, making it in place of whatever else is there."""
        if not stat.S_ISDIR(_mode_of(name, self._target.directory)):
            self._clear(name)
            os.mkdir(name, 0o755, dir_fd=self._target.directory)
        self._target.down(name)

    def _clear(self, name: str) -> None:
        discard(self._layer, name, self._target.directory)


def _mode_of(path: str, directory: int | None = None) -> int:
    try:
        return os.lstat(path, dir_fd=directory).st_mode
    except OSError:
        return 0


def discard(layer: str, name: str, directory: int | None = None, *, is_shown: bool = False) -> None:
    """Take something out of use in one step. `is_shown` means that running seats may still see it."""
    mode = _mode_of(name, directory)
    if stat.S_ISDIR(mode):
        os.close(open_listable(name, directory, open_up=True))
        try:
            os.makedirs(f"{layer}/discarded", 0o700, exist_ok=True)
            until = time.time_ns() if is_shown else 0
            os.rename(name, f"{layer}/discarded/{until}-{os.urandom(4).hex()}", src_dir_fd=directory)
        except OSError as error:
            if error.errno not in DISK_FULL:
                raise
            if not is_shown:  # else it stays where it is, for a later try
                remove_tree(name, directory)  # which needs no room
    elif mode:
        os.unlink(name, dir_fd=directory)


def sweep(layer: str) -> None:
    """Remove what was discarded before the earliest running seat began. It can take long, so no launch does it."""
    discarded = layers.names_in(f"{layer}/discarded")
    earliest = min((writes["began_ns"] for writes in layers.seats_in(layer).values()), default=FOREVER)
    for name in discarded:
        if not (until := name.partition("-")[0]).isdecimal() or int(until) < earliest:
            remove_tree(f"{layer}/discarded/{name}")


def _drop_installs(layer: str, root: str, paths: set[str]) -> None:
    for path in paths:
        try:
            with ParentOf(path, root) as (directory, name):
                discard(layer, name, directory)
        except (*ABSENT, PermissionError):
            continue


def _save_installs(layer: str, paths: list[str]) -> None:
    """Every launch looks at each of them, so only the topmost and the latest are kept."""
    known = dict.fromkeys(paths)
    tops = [path for path in known if not any(path[:at] in known for at, each in enumerate(path) if each == "/")]
    with open(staged := f"{layer}/{layers.INSTALLS}.new", "wb") as file:
        file.write(b"".join(os.fsencode(path) + b"\0" for path in tops[-_MAX_INSTALLS:]))
    os.replace(staged, f"{layer}/{layers.INSTALLS}")
