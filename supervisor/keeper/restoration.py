"""Keeping a seat's mounts true: an outside rename detaches one, and a credential can appear after the launch."""

import errno
import os
import select
import time

from policies.errors import Failure
from supervisor.base import kernel
from supervisor.base.mount_table import mount_table
from supervisor.base.system import reap
from supervisor.keeper import forbidden
from supervisor.sandbox import stragglers
from supervisor.sandbox.bubblewrap import mounts, showing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from supervisor.base.plans import Protection
    from supervisor.base.seat_state import SeatState
    from supervisor.keeper.git_watch import GitWatch

_ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
_OVERFLOW = 0x4000
_EVENT_HEAD = 16


class Restorer:
    def __init__(self, seat: "SeatState", namespace: int, git: "GitWatch | None") -> None:
        spec = seat["plan"]["sandbox"]
        assert spec
        self._protections = spec["protections"]
        self._namespace = namespace
        self._git = git
        self._gits_places: dict[int, str] = {}
        """By the number of the watch."""
        shared: tuple[int | None, int | None] = seat.get("file_events") or (None, None)
        self._instance, self._events = shared
        """inotify, and where its events are read. They differ only in the keeper of an MCP server."""
        self._names: set[bytes] = set()
        self._began_ns = seat["began_ns"]
        self._out_of_watches = False
        self._set_aside: set[str] = set()
        self.came_back: str | None = None
        """A `commondir` that was made again after it was set aside. Each time, git outside could obey it."""
        self.behind = False
        """True from the start of a restoration until one has got to its end."""

    @property
    def must_poll(self) -> bool:
        """True for a user who is out of inotify watches, and while a git setting waits for a lock or a full disk."""
        return self._out_of_watches or bool(self._git and self._git.is_behind)

    def start(self) -> None:
        try:
            if self._events is None:
                self._instance = self._events = kernel.call("inotify_init1", os.O_CLOEXEC)
        except OSError:
            self._out_of_watches = True
        self.behind = True

    def handlers(self) -> "dict[int, Callable[[], None]]":
        return {} if self._events is None else {self._events: self._hear}

    def follow(self, protections: "list[Protection]") -> None:
        """Take the list that a live grant or a revocation has left."""
        self._protections, self.behind = protections, True
        if self._git:
            self._git.suspect_everything()

    def _watch(self) -> None:
        """Every directory on the way to a protected path, since any of them may be what arrives or is replaced."""
        directories = set()
        for path in [each["path"] for each in self._protections]:
            while path:
                path, _, name = path.rpartition("/")
                self._names.add(os.fsencode(name))
                directories.add(path or "/")
        for directory in directories:
            self._add_watch(directory)

    def _add_watch(self, directory: str) -> int | None:
        try:
            events = _ATTRIB | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE
            return kernel.call("inotify_add_watch", self._instance, os.fsencode(directory), events)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return None
        except OSError:
            self._out_of_watches = True
            return None

    def _hear(self) -> None:
        if self._read_events() or self._attend_to_git():
            self.restore()

    def _read_events(self) -> bool:
        """Returns whether a protection may have moved."""
        assert self._events is not None
        data = os.read(self._events, 65536)
        if not data:  # the service passes on no more, so this keeper needs an instance of its own
            for descriptor in filter(None, (self._instance, self._events)):
                os.close(descriptor)
            self._events = None
            self.start()
        moved, has_looked = not data, False
        while data:
            watch, mask, _, length = memoryview(data[:_EVENT_HEAD]).cast("I")
            name, data = data[_EVENT_HEAD : _EVENT_HEAD + length].rstrip(b"\0"), data[_EVENT_HEAD + length :]
            # An event without a name means that some were lost, or that a watched directory has changed.
            moved |= not name or (name in self._names and mask != _CLOSE_WRITE)
            # Before all else, since git outside obeys it meanwhile. One look finds all that these events tell of.
            if name == b"commondir" and not has_looked:
                has_looked = True
                self._remove_the_forbidden()
            if self._git and mask & _OVERFLOW:
                self._git.suspect_everything()
            elif self._git and watch in self._gits_places:
                self._git.hear(self._gits_places[watch], os.fsdecode(name))
        return moved

    def _attend_to_git(self) -> bool:
        """Returns whether the seat needs a new mount."""
        if not (git := self._git) or not git.is_behind:
            return False
        count = len(git.mounts)
        git.catch_up()
        places = git.places() if self._events is not None else ()
        watched = {watch: place for place in places if (watch := self._add_watch(place)) is not None}
        is_new, self._gits_places = not watched.keys() <= self._gits_places.keys(), watched
        if is_new:  # it may have changed before it was watched
            git.suspect_everything()
            git.catch_up()
        return len(git.mounts) > count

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
        if self._git and self._out_of_watches:
            self._git.suspect_everything()
        try:
            self._mount_what_is_missing()
        finally:
            if self._attend_to_git():
                self._mount_what_is_missing()
        self.behind = False

    def _mount_what_is_missing(self) -> None:
        """Mount from a child, since joining the seat's namespaces cannot be undone."""
        child = os.fork()
        if child == 0:
            error_number = errno.EIO
            try:
                kernel.forbid_tracing()  # this copy of the keeper holds the hidden variables
                listing = os.open("/proc/self", os.O_RDONLY)
                clone_source = showing.join_with_sources(self._namespace)
                in_place = {mount["place"] for mount in mount_table(listing)}
                mounts.protect([*self._protections, *self._later_mounts()], in_place, clone_source)
                error_number = 0
            except OSError as error:
                error_number = error.errno or error_number
            finally:
                os._exit(error_number)
        if status := reap(child):
            raise OSError(errno.EIO, f"a mount failed: {os.strerror(status if status > 0 else errno.EINTR)}")

    def _later_mounts(self) -> "list[Protection]":
        planned = {each["path"] for each in self._protections}
        return [each for path, each in self._git.mounts.items() if path not in planned] if self._git else []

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

    def guard_git_for(self, seconds: float, until: int | None = None) -> bool:
        """Go on setting aside what is planted once the seat has ended, which is when the user's prompt runs git.

        Returns True as soon as the descriptor `until` is readable.
        """
        deadline, waiting = time.monotonic() + seconds, select.poll()
        for descriptor in {self._events, until}:
            if descriptor is not None:
                waiting.register(descriptor, select.POLLIN)
        while True:
            ready = dict(waiting.poll(max(0, deadline - time.monotonic()) * 1000))
            try:
                if self._events in ready:
                    self._read_events()
                self._attend_to_git()
            except (OSError, Failure):
                pass  # the steps after exit check again
            if until in ready or time.monotonic() >= deadline:
                return until in ready

    def end_leftovers(self) -> int:
        """End what the seat left running, and return how many. Unwatched, those could outlast its protections."""
        return stragglers.end(self._namespace, self.guard_git_for)

    def finish(self) -> None:
        self._remove_the_forbidden()
