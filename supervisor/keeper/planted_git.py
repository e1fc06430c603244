"""Setting aside what a seat put in a repository whose hooks and config no mount covers, such as one that it made.

Nothing tells who wrote a file. So what was there before the launch is the user's, and the rest waits for their answer.
"""

import marshal
import os
import stat

from policies.errors import Failure
from policies.formats.git_edits import Settings, changes_between, settings_in
from policies.sandbox import git_harm
from supervisor.base import seats_remotes
from supervisor.base.environment import state_of
from supervisor.base.safe_paths import is_within
from supervisor.base.system import TICK_NS
from supervisor.keeper import forbidden
from supervisor.sandbox.git_store import worktree_guard
from supervisor.sandbox.git_store.files import SETTINGS, Hook, put, read_config, read_hooks
from supervisor.sandbox.git_store.linked import CONFIGS, directories_behind, linked_checkouts, names_in, pointed_to
from supervisor.sandbox.git_store.store import GitChanges, GitStore

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from supervisor.base.seat_state import SeatState

_WATCHED = ("hooks", "worktrees")
# git still reads remotes from these.
_OLD_REMOTES = ("remotes", "branches")


def changed_since(path: str, began_ns: int) -> bool:
    try:
        return os.lstat(path).st_ctime_ns >= began_ns - TICK_NS
    except OSError:
        return False


class PlantedGit:
    def __init__(self, seat: "SeatState") -> None:
        reach = seat["plan"]["reach"]
        assert reach
        self._began_ns = seat["began_ns"]
        self.state = os.path.realpath(state_of(seat["env"]))
        self.workspace: str = reach["workspace"]
        self.writable = [rule["path"] for rule in reach["rules"] if rule["access"] == "write"]
        pins = [rule for rule in reach["rules"] if rule["access"] == "pinned"]
        self._pinned = {rule["path"] for rule in pins if reach["git"]["holds_pins"]}
        tops = [rule["path"].removesuffix("/config") for rule in pins]
        self._tops = [self.workspace, *(top.removesuffix("/.git") for top in tops if top.endswith("/.git"))]
        self._before: dict[str, tuple[dict[str, bytes], dict[str, Hook]]] = {}
        if reach["git"]["before"] and os.path.exists(reach["git"]["before"]):
            with open(reach["git"]["before"], "rb") as file:
                self._before = marshal.loads(file.read())
        self._guarded = sorted({rule["git_directory"] for rule in pins if rule.get("git_directory")})
        self.touched: dict[str, set[str]] = {}
        """The git directories in which something was set aside, each with the configs concerned."""
        self.renamed: list[str] = []
        self.checked: set[str] = set()
        self.linked: set[str] = set()
        """The git directories that the user's git enters unasked."""

    def guard(self, reach: "dict[str, Any]") -> list[str]:
        """Take in the pins that a live grant has added. Returns all the git directories that are guarded."""
        pins = [rule for rule in reach["rules"] if rule["access"] == "pinned"]
        self._pinned.update(rule["path"] for rule in pins)
        self._guarded = sorted({*self._guarded, *(rule["git_directory"] for rule in pins if rule.get("git_directory"))})
        return self._guarded

    def moved_to(self, workspace: str) -> None:
        """Follow a workspace that was moved. What was the user's there stays theirs."""
        former, self.workspace = self.workspace, workspace

        def now(path: str) -> str:
            return workspace + path.removeprefix(former) if is_within(path, former) else path

        self.writable, self._tops = list(map(now, self.writable)), list(map(now, self._tops))
        self._pinned, self._guarded = set(map(now, self._pinned)), list(map(now, self._guarded))
        self._before = {now(directory): files for directory, files in self._before.items()}

    def check_linked(self, *, has_ended: bool) -> list[str]:
        """Check all that the user's next `git status` would enter. Returns the directories to watch for more."""
        places = []
        self.checked.clear()
        for checkout, own in linked_checkouts(self._tops):
            self.check_pointer(f"{checkout}/.git", own)
            directories = directories_behind(own) if own else []
            for directory in directories:
                self.check(directory, is_linked=True, has_ended=has_ended)
            self.linked.update(directories)
            places += [checkout, *directories, *(f"{each}/{name}" for each in directories for name in _WATCHED)]
        return places

    def is_as_before(self, path: str) -> bool:
        """Whether it is one of the project's own hooks, written again with the same content."""
        folder, _, name = path.rpartition("/")
        former = self._before.get(folder, ({}, {}))[1].get(name)
        return former is not None and former[1] == read_config(path)

    def check_pointer(self, pointer: str, target: str | None) -> None:
        """Set aside a `.git` that leads into our state, which holds whatever a seat made in its home or /tmp."""
        if target and is_within(target, self.state) and self._is_open(pointer):
            self._rename(pointer)

    def _is_open(self, path: str) -> bool:
        parts = path.split("/")
        is_pinned = any("/".join(parts[:depth]) in self._pinned for depth in range(2, len(parts) + 1))
        return not is_pinned and is_within(path, *self.writable) and not is_within(path, self.state)

    def check(self, directory: str, *, is_linked: bool = False, has_ended: bool = True) -> None:
        if directory in self.checked:
            return
        self.checked.add(directory)
        if not self._is_open(directory):
            return
        is_redirected = pointed_to(pointer := f"{directory}/commondir") not in (None, directory.rsplit("/", 2)[0])
        if is_redirected and changed_since(pointer, self._began_ns) and self._is_open(pointer):
            self._rename(pointer)
        # A seat can make old files into a submodule's git directory, so in a new one the files' dates prove nothing.
        is_suspect = is_linked and directory not in self._before and changed_since(directory, self._began_ns)

        def may_be_seats(name: str) -> bool:
            path = f"{directory}/{name}"
            return self._is_open(path) and (is_suspect or changed_since(path, self._began_ns))

        self._restore_copied_configs(directory)
        if has_ended:
            for name in [f"{each}/{name}" for each in _OLD_REMOTES for name in names_in(f"{directory}/{each}")]:
                if changed_since(f"{directory}/{name}", self._began_ns) and ".removed-" not in name:
                    self._rename(f"{directory}/{name}")
        for name in filter(may_be_seats, CONFIGS):
            self._check_config(directory, name, is_linked and has_ended, has_ended)
        folder = f"{directory}/hooks"
        if os.path.islink(folder) or (os.access(folder, os.X_OK) and not os.access(folder, os.R_OK)):
            if changed_since(folder, self._began_ns) and self._is_open(folder):
                self._rename(folder)
        elif self._is_open(folder):
            is_new = may_be_seats("hooks") and directory not in self._before
            names, hooks = names_in(folder), read_hooks(folder)
            for name in [each for each in names if each not in hooks and _could_run(f"{folder}/{each}")]:
                if is_new or may_be_seats(f"hooks/{name}"):
                    self._rename(f"{folder}/{name}")
            self._check_hooks(
                directory, {name: hook for name, hook in hooks.items() if is_new or may_be_seats(f"hooks/{name}")}
            )

    def _restore_copied_configs(self, directory: str) -> None:
        """In a copy that a seat made of a repository, turn the links to its configs back into files."""
        for name in CONFIGS:
            path = f"{directory}/{name}"
            if _leads_to_a_copy(path):
                copy = os.path.realpath(path)
                if self._is_open(path) and self._is_open(copy) and (config := read_config(copy)) is not None:
                    put(path, (0o644, config))
                    put(copy, None)
                    if read_hooks(f"{directory}/hooks").get(worktree_guard.NAME) == worktree_guard.HOOK:
                        put(f"{directory}/hooks/{worktree_guard.NAME}", None)
                    if not names_in(os.path.dirname(copy)):
                        os.rmdir(os.path.dirname(copy))

    def _users_configs(self) -> list[Settings]:
        texts = [text for configs, _ in self._before.values() for text in configs.values()]
        pinned = self._pinned.intersection(f"{each}/{name}" for each in self._guarded for name in CONFIGS)
        texts += [read_config(path) or b"" for path in pinned]
        return list(map(settings_in, texts))

    def _check_config(self, directory: str, name: str, judges_urls: bool, has_ended: bool) -> None:
        path = f"{directory}/{name}"
        if (config := read_config(path)) is None:
            if os.path.lexists(path):
                self._rename(path)
            return
        former = settings_in(self._before.get(directory, ({}, {}))[0].get(name, b""))
        changes = {key: values for key, values in changes_between(former, settings_in(config)).items() if values}

        def is_inside(value: bytes) -> bool:
            return is_within(os.path.realpath(os.path.join(directory, os.fsdecode(value))), *self.writable)

        users = self._users_configs() if changes else []
        urls = [url for each in users for url in git_harm.urls_in(each)]
        # What the user has in one repository is theirs in a copy of it too.
        changes = {key: values for key, values in changes.items() if all(each.get(key) != values for each in users)}
        new_places = [key for key, values in changes.items() if git_harm.names_a_new_place(key, values, urls)]
        planted = {key for key, values in changes.items() if not git_harm.runs_nothing(key, values, is_inside)}
        if judges_urls:
            planted.update(new_places, (key for key in changes if key in former and key[2] in (b"url", b"pushurl")))
        elif has_ended:
            seats_remotes.note(self.state, path, [url for key in new_places for url in changes[key] if url])
        if planted:
            common, _, inner = directory.rpartition("/worktrees/")
            if common and name != "config" and "/" not in inner:  # seats in that worktree use the repository's store
                directory, name = common, f"worktrees/{inner}/{name}"
            self._set_aside(directory, GitChanges({name: {key: former.get(key, []) for key in planted}}), [path])

    def _check_hooks(self, directory: str, hooks: dict[str, Hook]) -> None:
        hooks = {name: hook for name, hook in hooks.items() if not name.endswith(".sample")}
        planted = {name: hook for name, hook in hooks.items() if not git_harm.is_harmless_hook(name, hook[1])}
        if not planted:
            return
        users = [each for _, each in self._before.values()]
        users += [read_hooks(f"{each}/hooks") for each in self._guarded if f"{each}/hooks" in self._pinned]
        names = [name for name, hook in planted.items() if all(each.get(name) != hook for each in users)]
        former = self._before.get(directory, ({}, {}))[1]
        if names:
            self._set_aside(
                directory, GitChanges({}, {name: former.get(name) for name in names}), [f"{directory}/hooks"]
            )

    def _set_aside(self, directory: str, former: GitChanges, files: list[str]) -> None:
        try:
            for path in files:
                if not os.access(path, os.W_OK):
                    os.chmod(path, stat.S_IMODE(os.lstat(path).st_mode) | stat.S_IWUSR)
            with GitStore(self.state, directory) as store:
                store.set_aside(former)
            self.touched.setdefault(directory, set()).update(former.settings)
        except FileExistsError:  # git is changing it, and the next check tries again
            raise
        except (OSError, Failure):  # such as on a full disk, where a rename still works
            for path in files:
                self._rename(path)

    def _rename(self, path: str) -> None:
        if aside := forbidden.set_aside(path, self._began_ns):
            self.renamed.append(aside)


def _leads_to_a_copy(path: str) -> bool:
    return os.path.islink(path) and os.path.basename(os.path.dirname(os.readlink(path))) == SETTINGS


def _could_run(hook: str) -> bool:
    """git runs a hook that we cannot read too, as one beyond the limits on their size and number."""
    return "." not in os.path.basename(hook) and os.access(hook, os.X_OK) and not os.path.isdir(hook)
