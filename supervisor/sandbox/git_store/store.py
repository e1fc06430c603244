"""One git directory's store: merging, what waits, and the user's answer to that."""

import marshal
import os
import stat
import time

from policies.formats.git_edits import Settings
from policies.sandbox.git_harm import is_harmless_hook
from supervisor.base.locks import Lock, take_lock
from supervisor.base.seats_remotes import folder_in
from supervisor.base.system import ABSENT, digest, remove_tree
from supervisor.sandbox.git_store import worktree_guard
from supervisor.sandbox.git_store.configs import MergedConfig, new_merged
from supervisor.sandbox.git_store.files import SETTINGS, Hook, put, read_config, read_hooks
from supervisor.sandbox.git_store.linked import names_in
from supervisor.sandbox.git_store.logins import name_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator
    from typing import Any

    Hooks = dict[str, Hook | None]
    """None for one that is removed."""

_PATIENCE_SECONDS = 5


class GitChanges:
    """Settings by their config's path from the git directory, and hooks by their name."""

    def __init__(self, settings: dict[str, Settings] | None = None, hooks: "Hooks | None" = None) -> None:
        self.settings = {name: each for name, each in (settings or {}).items() if each}
        self.hooks = hooks or {}

    def __bool__(self) -> bool:
        return bool(self.settings or self.hooks)

    def names(self, directory: str) -> list[str]:
        """A few words for each, with no value, since one may be a secret."""
        settings = [f"{directory}/{name}: {name_of(key)}" for name, each in self.settings.items() for key in each]
        return [*settings, *(f"{directory}/hooks/{name}" for name in self.hooks)]

    def among(self, names: "Collection[str]", directory: str) -> "GitChanges":
        def is_named(one: GitChanges) -> bool:
            return one.names(directory)[0] in names

        settings = {
            name: {key: values for key, values in each.items() if is_named(GitChanges({name: {key: values}}))}
            for name, each in self.settings.items()
        }
        return GitChanges(
            settings, {name: each for name, each in self.hooks.items() if is_named(GitChanges({}, {name: each}))}
        )

    def marks(self, directory: str) -> dict[bytes, str]:
        """The name of each, by a digest of that and its content."""
        contents = [*(each for settings in self.settings.values() for each in settings.values()), *self.hooks.values()]
        pairs = zip(self.names(directory), contents, strict=True)
        return {digest(repr(each).encode()).encode(): each[0] for each in pairs}


def _mark(hook: Hook | None) -> tuple[int, str] | None:
    return hook and (hook[0], digest(hook[1]))


def _load(path: str) -> "dict[str, Any] | None":
    try:
        with open(f"{path}/merged", "rb") as file:
            loaded: dict[str, Any] = marshal.loads(file.read())
    except (*ABSENT, EOFError, ValueError, TypeError):
        return None
    return loaded


def stores_in(state: str) -> "Iterator[GitStore]":
    folder = folder_in(state)
    for name in names_in(folder):
        if merged := _load(f"{folder}/{name}"):
            yield GitStore(state, merged["directory"])


def unused_in(state: str, seconds: float) -> "Iterator[str]":
    """The stores of repositories that are gone, what launches left, and what `undo` withdrew, once they are so old."""
    folder = folder_in(state)
    notes = [f"{folder}/{name}" for name in names_in(folder) if name.endswith(".before") or name[:6] == "child-"]
    notes += [f"{each.withdrawn}/{name}" for each in stores_in(state) for name in names_in(each.withdrawn)]
    gone = [store.path for store in stores_in(state) if not os.path.lexists(store.directory)]
    for path in (*notes, *gone):
        try:
            if os.stat(path).st_mtime < time.time() - seconds:
                yield path
        except FileNotFoundError:  # a seat that has just ended removes its own
            continue


class GitStore:
    """Use it in a `with`, which locks it against other launches and keepers. No seat can reach that lock."""

    def __init__(self, state: str, directory: str) -> None:
        self._state = state
        self.directory = directory
        self.path = f"{folder_in(os.path.realpath(state))}/{digest(os.fsencode(directory))}"
        self.seats = f"{self.path}/seats"
        self.logins = f"{self.path}/logins"
        self.withdrawn = f"{self.path}/withdrawn"
        self.record = f"{self.path}/merged"
        self._judged: set[str] = set()

    def __enter__(self) -> "GitStore":
        for folder in (os.path.dirname(os.path.dirname(self.path)), os.path.dirname(self.path), self.path):
            os.makedirs(folder, 0o700, exist_ok=True)
        self._lock = Lock(self.path, is_directory=True, patience=_PATIENCE_SECONDS)
        self._lock.__enter__()
        self._as_loaded = _load(self.path)
        self._merged = _load(self.path) or {"directory": self.directory, "configs": {}, "hooks": {}}
        return self

    def __exit__(self, *error: object) -> None:
        try:
            if self._merged != self._as_loaded:
                put(self.record, (0o600, marshal.dumps(self._merged)))
        finally:
            self._lock.release()

    def copy_of(self, name: str) -> str:
        """The path from `seats` of the copy of a config."""
        return f"{SETTINGS}/{name.replace('/', '%')}"

    def link(self, name: str) -> str:
        """The link that is mounted on a config. git follows it to replace the file, so it never meets the mount."""
        return f"{self.path}/links/{os.path.basename(self.copy_of(name))}"

    def stripped(self, path: str) -> str:
        """What is mounted on another file that holds a login."""
        return f"{self.path}/stripped/{digest(os.fsencode(path))}"

    def place(self) -> str:
        """Where in the git directory `seats` is mounted. No directory can be mounted on a link."""
        return "seats-settings" if os.path.islink(f"{self.directory}/hooks") else "hooks"

    def _config(self, name: str) -> MergedConfig:
        copy = self.copy_of(name)
        merged = self._merged["configs"].setdefault(name, new_merged())
        logins = self.logins + copy.removeprefix(SETTINGS)
        return MergedConfig(self._state, f"{self.directory}/{name}", f"{self.seats}/{copy}", logins, merged)

    def merge(self, configs: "Iterable[str]" = (), *, may_replace: bool = True) -> bool:
        """Merge the hooks, these configs and those of earlier merges. Returns False if it must be called again.

        git fails when it finds its lock taken, so a keeper passes `may_replace` only once its seat's git is quiet.
        """
        names = dict.fromkeys((*self._merged["configs"], *configs))
        if self._is_wiped():
            if not may_replace:
                return False
            self._start_again()
        self._merge_hooks()
        is_done = True
        for name in names:
            self._make_link(name)
            try:
                is_done &= self._config(name).merge(may_replace=may_replace, judged=self._judged)
            except FileExistsError:
                is_done = False
        return is_done

    def _make_link(self, name: str) -> None:
        """It is relative and stays inside the git directory, so that a copy or an archive of that is whole."""
        target = f"{'../' * name.count('/')}{self.place()}/{self.copy_of(name)}"
        if not os.path.islink(link := self.link(name)) or os.readlink(link) != target:
            put(link, (stat.S_IFLNK, os.fsencode(target)))

    def _is_wiped(self) -> bool:
        """Such as by `rm -rf .git` in a seat. The user's hooks must not stay away from later seats because of that."""
        copies = [
            f"{self.seats}/{self.copy_of(name)}" for name, each in self._merged["configs"].items() if each["base"]
        ]
        return not self._as_loaded or not os.access(self.seats, os.W_OK) or None in map(read_config, copies)

    def _start_again(self) -> None:
        os.makedirs(self.logins, exist_ok=True)
        os.makedirs(self.seats, exist_ok=True)
        os.chmod(self.seats, 0o755)
        for name in os.listdir(self.seats):  # the directory itself is mounted in running seats
            remove_tree(f"{self.seats}/{name}")
        os.mkdir(f"{self.seats}/{SETTINGS}")
        self._merged["hooks"] = {}
        for merged in self._merged["configs"].values():
            merged["base"] = b""
        self._as_loaded = {"started again": True}

    def _seats_hooks(self) -> "Hooks":
        """Those that seats have changed."""
        marks, found = self._merged["hooks"], read_hooks(self.seats)
        found = {name: hook for name, hook in found.items() if hook != worktree_guard.HOOK}
        names = sorted(name for name in {*marks, *found} if not name.endswith((".sample", ".pyc")))
        return {name: found.get(name) for name in names if _mark(found.get(name)) != marks.get(name)}

    def _merge_hooks(self) -> None:
        if os.path.islink(folder := f"{self.directory}/hooks") or not os.path.isdir(self.directory):
            return
        real, marks = read_hooks(folder), self._merged["hooks"]
        for name in {*real, *marks}:
            if _mark(real.get(name)) != marks.get(name):
                self._give_seats(name, real.get(name))
        if worktree_guard.NAME not in real and not os.path.lexists(f"{self.seats}/{worktree_guard.NAME}"):
            put(f"{self.seats}/{worktree_guard.NAME}", worktree_guard.HOOK)
        for name, hook in self._seats_hooks().items():
            both = [each for each in (hook, real.get(name)) if each]
            if hook and all(mode & stat.S_IXUSR and is_harmless_hook(name, text) for mode, text in both):
                self._put_real({name: hook})

    def _put_real(self, hooks: "Hooks") -> None:
        for name, hook in hooks.items():
            put(f"{self.directory}/hooks/{name}", hook)
            self._note(name, hook)

    def _give_seats(self, name: str, hook: Hook | None) -> None:
        try:
            put(f"{self.seats}/{name}", hook)
        except (NotADirectoryError, IsADirectoryError, PermissionError):  # something of a seat's is in the way
            remove_tree(f"{self.seats}/{name.partition('/')[0]}")
            put(f"{self.seats}/{name}", hook)
        self._note(name, hook)

    def _note(self, name: str, hook: Hook | None) -> None:
        self._merged["hooks"].pop(name, None)
        if hook:
            self._merged["hooks"][name] = _mark(hook)

    def waiting(self) -> GitChanges:
        present = [name for name in self._merged["configs"] if os.path.isfile(f"{self.directory}/{name}")]
        return GitChanges({name: self._config(name).waiting() for name in present}, self._seats_hooks())

    def news(self) -> list[str]:
        """What waits, and did not when this was last asked."""
        marks, told = self.waiting().marks(self.directory), self._told()
        if told != marks.keys():
            self._set_told(marks)
        return [name for mark, name in marks.items() if mark not in told]

    def _told(self) -> set[bytes]:
        return set((read_config(f"{self.path}/told") or b"").split())

    def _set_told(self, marks: "Iterable[bytes]") -> None:
        put(f"{self.path}/told", (0o600, b" ".join(marks)))

    def withdraw(self, changes: GitChanges) -> None:
        """These stop waiting, and seats get what the real repository has in their place."""
        real = read_hooks(f"{self.directory}/hooks")
        for name in changes.hooks:
            self._give_seats(name, real.get(name))
        for name, settings in changes.settings.items():
            self._config(name).settle({}, settings)
        self._set_told(self._told() - changes.marks(self.directory).keys())

    def offer(self, changes: GitChanges) -> None:
        """These wait again, and hold for seats."""
        self.merge()
        for name, hook in changes.hooks.items():
            put(f"{self.seats}/{name}", hook)
        for name, settings in changes.settings.items():
            self._config(name).offer(settings)
        self._set_told({*self._told(), *changes.marks(self.directory)})

    def approve(self, changes: GitChanges) -> None:
        """Exactly these reach the real repository, whatever seats have written since they were shown."""
        self._put_real(changes.hooks)
        for name, settings in changes.settings.items():
            self._config(name).settle(settings, {})

    def discard(self) -> None:
        for merged in self._merged["configs"].values():
            merged["held"] = b""
        self._start_again()
        self._set_told(())
        self.merge()

    def set_aside(self, former: GitChanges) -> None:
        """Put these back in the real repository. What they replace stays with its seats, and waits."""
        self.merge(former.settings)
        for name, settings in former.settings.items():
            self._config(name).set_aside(settings)
        self._put_real(former.hooks)

    def tidy_unless_in_use(self) -> None:
        """A seat holds a shared lock on the git directory, or on the one whose submodule this is."""
        parts, held = self.directory.split("/"), []
        try:
            for depth in range(2, len(parts) + 1):
                if depth == len(parts) or parts[depth] in ("modules", "worktrees"):
                    held.append(os.open("/".join(parts[:depth]), os.O_RDONLY | os.O_DIRECTORY))
            if all(map(take_lock, held)):
                for name in self._merged["configs"]:
                    self._config(name).tidy()
        except (*ABSENT, FileExistsError):
            pass  # the config is valid as it is
        finally:
            for descriptor in held:
                os.close(descriptor)
