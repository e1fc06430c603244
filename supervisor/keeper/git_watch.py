"""A keeper's work for git: merging seats' hooks and configs with the real ones, and setting aside planted ones."""

import os
import time

from policies.errors import Failure
from supervisor.base.live_record import read_live_record
from supervisor.base.safe_paths import is_within
from supervisor.keeper import planted_code
from supervisor.keeper.planted_git import PlantedGit, changed_since
from supervisor.sandbox.git_store.files import SETTINGS, put, read_config
from supervisor.sandbox.git_store.linked import CONFIGS, absent_worktrees, names_in, pointed_to
from supervisor.sandbox.git_store.store import GitStore

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.plans import Protection
    from supervisor.base.seat_state import SeatState

_QUIET_SECONDS = 0.05
_LAST_TRY_SECONDS = 3
_MAX_NAMED = 200
_REDIRECTING_NAMES = {*CONFIGS, ".git", "index", "commondir", "gitdir", "hooks", "worktrees"}


class GitWatch:
    def __init__(self, seat: "SeatState") -> None:
        self.planted = PlantedGit(seat)
        self._began_ns = seat["began_ns"]
        reach, spec = seat["plan"]["reach"], seat["plan"]["sandbox"]
        assert reach and spec
        shared = {rule.get("git_directory") for rule in reach["rules"]} if spec["has_namespaces"] else ()
        self._stores = {each: GitStore(self.planted.state, each) for each in shared if each}
        self._launch_id = seat["launch_id"]
        self._unmerged = set(self._stores)
        self._must_check = self._can_write
        self._quiet_at = 0.0
        self._linked: list[str] = []
        self._store_at: dict[str, str] = {}
        self.mounts: dict[str, Protection] = {}
        """What the seat needs besides those of its launch, by path."""

    @property
    def is_behind(self) -> bool:
        return bool(self._unmerged) or self._must_check

    @property
    def _can_write(self) -> bool:
        return self.planted.workspace in self.planted.writable

    def places(self) -> set[str]:
        """The directories to watch."""
        for directory, store in self._stores.items():
            own = (store.seats, f"{store.seats}/{SETTINGS}", directory, f"{directory}/hooks")
            self._store_at |= dict.fromkeys(own, directory)
        return {*self._store_at, *self._linked}

    def hear(self, place: str, name: str) -> None:
        if name.endswith(".lock"):
            return
        is_gits = name in _REDIRECTING_NAMES or place.endswith(("/hooks", "/worktrees"))
        if (directory := self._store_at.get(place)) and (place != directory or name in CONFIGS):
            self._unmerged.add(directory)
            if not place.startswith(directory):
                self._quiet_at = time.monotonic() + _QUIET_SECONDS
        self._must_check |= is_gits and self._can_write

    def suspect_everything(self) -> None:
        if granted := read_live_record(self.planted.state, self._launch_id)["changed"]:
            self.planted.writable = sorted({*self.planted.writable, *granted["ever_writable"]})
            for directory in self.planted.guard(granted["reach"]) if granted["sandbox"]["has_namespaces"] else ():
                self._stores.setdefault(directory, GitStore(self.planted.state, directory))
        self._unmerged.update(self._stores)
        self._must_check = self._can_write

    def catch_up(self) -> None:
        """Do what is due. It never waits for a lock of git's, since a seat can hold one."""
        # First, since a merge can switch `config.worktree` on.
        if self._must_check:
            self._check(has_ended=False)
        self._merge(may_replace=time.monotonic() >= self._quiet_at)

    def _check(self, *, has_ended: bool) -> None:
        try:
            self._linked = self.planted.check_linked(has_ended=has_ended)
        except (OSError, Failure):
            return
        self._must_check = False
        for directory, configs in self.planted.touched.items():
            self._keep_for_the_seat(directory, configs)
        for directory in self._stores:
            for name in names_in(f"{directory}/worktrees") if not has_ended else ():
                self._keep_from_pruning(directory, f"{directory}/worktrees/{name}")

    def _keep_for_the_seat(self, directory: str, configs: set[str]) -> None:
        """What was set aside goes on holding in the seat."""
        store = self._stores.setdefault(directory, GitStore(self.planted.state, directory))
        self._add({"operation": "copy", "path": f"{directory}/hooks", "absent": None, "source": store.seats})
        for name in configs if os.path.isdir(f"{directory}/hooks") else ():
            self._add({"operation": "pin", "path": f"{directory}/{name}", "absent": None, "source": store.link(name)})

    def _keep_from_pruning(self, directory: str, own: str) -> None:
        """`git worktree prune` deletes a worktree's git directory unless it can see the checkout's `.git`."""
        dot_git = pointed_to(f"{own}/gitdir") or ""
        checkout = os.path.dirname(dot_git)
        is_elsewhere = not is_within(dot_git, *self.planted.writable, self.planted.state)
        if checkout not in self.mounts and is_elsewhere and dot_git.endswith("/.git") and pointed_to(dot_git) == own:
            source = f"{self._stores[directory].path}/worktrees/{os.path.basename(own)}"
            put(f"{source}/.git", (0o644, read_config(dot_git) or b""))
            self._add({"operation": "stand-in", "path": checkout, "absent": None, "source": source})

    def _add(self, protection: "Protection") -> None:
        self.mounts[protection["path"]] = protection

    def _merge(self, *, may_replace: bool) -> None:
        for directory in list(self._unmerged):
            try:
                with self._stores[directory] as store:
                    if store.merge(may_replace=may_replace):
                        self._unmerged.remove(directory)
            except (OSError, Failure):
                continue

    def finish(self) -> None:
        """Wait a little for a lock or for room on the disk. After that it is left to the next launch."""
        self.suspect_everything()
        deadline = time.monotonic() + _LAST_TRY_SECONDS
        while True:
            if self._must_check:
                self._check(has_ended=True)
            self._merge(may_replace=True)
            if not self.is_behind or time.monotonic() > deadline:
                return
            time.sleep(_QUIET_SECONDS)

    def search(self, project_settings: list[str]) -> tuple[list[str], bool]:
        return planted_code.search(self.planted, project_settings, self._began_ns) if self._can_write else ([], True)

    def lost_worktrees(self, home: str) -> list[str]:
        """Those that the seat made in its /tmp, or in its private home where `worktree_guard` could not refuse."""
        lost = [each for file, each in absent_worktrees(self._stores).items() if changed_since(file, self._began_ns)]
        own = (home, "/tmp", "/var/tmp")
        lost = [each for each in lost if is_within(each, *own) and not is_within(each, *self.planted.writable)]
        return sorted(lost)[:_MAX_NAMED]

    def tidy_unused(self) -> list[str]:
        """Tidy the configs that no seat uses now. Returns what has newly come to wait for the user."""
        news = []
        for directory in sorted({*self._stores, *self.planted.touched}):
            with GitStore(self.planted.state, directory) as store:
                store.tidy_unless_in_use()
                news += store.news()
        return news[:_MAX_NAMED]
