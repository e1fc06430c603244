"""Keeping a seat's mounts true: an outside rename detaches one, and a credential can appear after the launch."""

import errno
import os

from supervisor.base import kernel
from supervisor.base.mount_table import mount_table
from supervisor.base.system import reap
from supervisor.keeper import forbidden, stragglers
from supervisor.keeper.git_config import ConfigCopy, carry_over_at_the_end
from supervisor.sandbox.bubblewrap import mounts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from supervisor.base.plans import Protection
    from supervisor.base.seat_state import SeatState

_ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
_EVENT_HEAD = 16


class Restorer:
    def __init__(self, seat: "SeatState", namespace: int, seat_directory: int | None) -> None:
        spec = seat["plan"]["sandbox"]
        assert spec
        self._protections = spec["protections"]
        self._namespace = namespace
        self._seat_directory = seat_directory
        self._copies = [
            ConfigCopy(self._protections[index]["path"], seat_directory, mounts.copy_name(index), config)
            for index, config in seat["configs"].items()
            if seat_directory is not None
        ]
        self._events: int | None = None
        self._names: set[bytes] = set()
        self._began_ns = seat["began_ns"]
        self._out_of_watches = self._configs_wait = False
        self._set_aside: set[str] = set()
        self.came_back: str | None = None
        """A `commondir` that was made again after it was set aside. Each time, git outside could obey it."""
        self.behind = False
        """True from the start of a restoration until one has got to its end."""

    @property
    def must_poll(self) -> bool:
        """True for a user who is out of inotify watches, and while a git setting waits for a lock or a full disk."""
        return self._out_of_watches or self._configs_wait

    def start(self) -> "dict[int, Callable[[], None]]":
        try:
            self._events = kernel.call("inotify_init1", os.O_CLOEXEC)
        except OSError:
            self._out_of_watches = True
        self.behind = True
        return {} if self._events is None else {self._events: self._hear}

    def follow(self, protections: "list[Protection]") -> None:
        """Take the list that a live grant or a revocation has left."""
        self._protections, self.behind = protections, True

    def _watch(self) -> None:
        """Every directory on the way to a protected path, since any of them may be what arrives or is replaced."""
        directories = set()
        for path in [each["path"] for each in self._protections]:
            while path:
                path, _, name = path.rpartition("/")
                self._names.add(os.fsencode(name))
                directories.add(path or "/")
        if self._seat_directory is not None:
            directories.add(f"/proc/self/fd/{self._seat_directory}")
        for directory in directories:
            try:
                events = _ATTRIB | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE
                kernel.call("inotify_add_watch", self._events, os.fsencode(directory), events)
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                continue
            except OSError:
                self._out_of_watches = True

    def _hear(self) -> None:
        assert self._events is not None
        data = os.read(self._events, 65536)
        moved = written = False
        while data:
            _, mask, _, length = memoryview(data[:_EVENT_HEAD]).cast("I")
            name, data = data[_EVENT_HEAD : _EVENT_HEAD + length].rstrip(b"\0"), data[_EVENT_HEAD + length :]
            # An event without a name means that some were lost.
            moved |= not name or (name in self._names and mask != _CLOSE_WRITE)
            written |= name == b"config" or name.startswith(b"git-config")
        if moved:
            self.restore()
        elif written:
            self._reconcile_configs()

    def restore(self) -> None:
        self.behind = True
        if self._events is not None:  # first, so that whatever changes from here on is heard of
            self._watch()
        self._remove_the_forbidden()
        for protection in self._protections:
            try:
                mounts.make_placeholders([protection])
            except OSError:
                continue
        try:
            self._mount_what_is_missing()
        finally:
            self._reconcile_configs()
        self.behind = False

    def _mount_what_is_missing(self) -> None:
        """Mount from a child, since joining the seat's namespaces cannot be undone."""
        child = os.fork()
        if child == 0:
            error_number = errno.EIO
            try:
                kernel.forbid_tracing()  # this copy of the keeper holds the hidden variables
                listing = os.open("/proc/self", os.O_RDONLY)
                mounts.join(self._namespace)
                in_place = {mount["place"] for mount in mount_table(listing)}
                mounts.protect(self._protections, in_place)
                error_number = 0
            except OSError as error:
                error_number = error.errno or error_number
            finally:
                os._exit(error_number)
        if status := reap(child):
            raise OSError(errno.EIO, f"a mount failed: {os.strerror(status if status > 0 else errno.EINTR)}")

    def _remove_the_forbidden(self) -> None:
        for each in self._protections:
            if each["absent"] == "remove":
                path = each["path"]
                try:
                    if forbidden.set_aside(path, self._began_ns) and path.endswith("/commondir"):
                        self.came_back = path if path in self._set_aside else self.came_back
                        self._set_aside.add(path)
                except OSError:
                    continue

    def _reconcile_configs(self) -> None:
        self._configs_wait = bool([copy for copy in self._copies if not copy.reconcile()])

    def end_leftovers(self) -> int:
        """End what the seat left running, and return how many. Unwatched, those could outlast its protections."""
        self._reconcile_configs()
        return stragglers.end(self._namespace)

    def finish(self) -> None:
        self._remove_the_forbidden()
        carry_over_at_the_end(self._copies)
