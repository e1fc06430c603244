"""Merging one real git config with its seats' copy."""

import os
import stat

from policies.formats.git_edits import Key, Settings, changes_between, edited, line_end_for, settings_in
from policies.sandbox.git_harm import harmless_changes, urls_in
from supervisor.base import seats_remotes
from supervisor.base.safe_paths import ParentOf
from supervisor.base.system import checksum
from supervisor.sandbox.git_store import logins
from supervisor.sandbox.git_store.files import GitLock, put, read_config
from supervisor.sandbox.git_store.in_place import edit_in_place
from supervisor.sandbox.git_store.linked import pointed_to

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    class Merged(TypedDict):
        real: bytes
        """The real config as it was last seen or written."""
        tidy: bytes
        """The same, as git would have written it."""
        base: bytes
        """The copy, if seats had changed nothing that waits."""
        held: bytes
        """Settings that were set aside and hold a login, so that they cannot wait in the copy."""


_FILE_MODE = Key(b"core", b"", b"filemode")
_WORKTREE = Key(b"core", b"", b"worktree")
# `git init` tests the file system by changing the config's mode. Through a link, it gets that wrong
# and leaves this mode.
_AFTER_INIT = 0o677


def new_merged() -> "Merged":
    return {"real": b"", "tidy": b"", "base": b"", "held": b""}


class MergedConfig:
    """Its methods keep `merged` true, also when they raise."""

    def __init__(self, state: str, real: str, copy: str, logins_file: str, merged: "Merged") -> None:
        self._state = state
        self.real = real
        self.copy = copy
        self._logins_file = logins_file
        self._merged = merged

    def waiting(self) -> Settings:
        copy, base = read_config(self.copy), self._merged["base"]
        changes = {} if copy in (None, base) else changes_between(settings_in(base), settings_in(copy or b""))
        return changes | settings_in(self._merged["held"])

    def merge(self, *, may_replace: bool, judged: set[str]) -> bool:
        """Returns False if the copy still has to be replaced. Raises OSError if a lock is taken or the disk is full.

        `judged` has the checksums of states that an earlier merge left as they were.
        """
        real, copy = read_config(self.real), read_config(self.copy)
        if real is None:
            return True
        is_behind = real != self._merged["real"] or copy is None
        state = checksum(b"\0".join((real, copy or b"", self._merged["base"])))
        if not is_behind and (copy == real or state in judged):
            return True
        changes = self._seats_changes(real, copy)
        if copy is not None and stat.S_IMODE(os.lstat(self.copy).st_mode) == _AFTER_INIT:
            is_behind |= changes.pop(_FILE_MODE, None) is not None
        if carried := self._harmless(real, changes):
            seats_remotes.note(self._state, self.real, [url for url in urls_in(carried) if url])
            with GitLock(self.real):
                real = self._edit_real(real, logins.with_logins(carried, settings_in(real)))
            self._merged["base"] = edited(self._merged["base"], carried)
        if is_behind and may_replace:
            self._replace_copy(real, copy, {key: values for key, values in changes.items() if key not in carried})
        if not is_behind:
            judged.add(state)
        return may_replace or not is_behind

    def _seats_changes(self, real: bytes, copy: bytes | None) -> Settings:
        """Where the user has changed the same setting, theirs counts."""
        if copy is None:
            return {}
        base = settings_in(self._merged["base"])
        users = {} if real == self._merged["real"] else changes_between(base, settings_in(self._for_seats(real)))
        return {key: values for key, values in changes_between(base, settings_in(copy)).items() if key not in users}

    def _harmless(self, real: bytes, changes: Settings) -> Settings:
        if not changes:
            return {}
        settings, directory = settings_in(real), os.path.dirname(self.real)

        def is_checkout(value: bytes) -> bool:
            dot_git = os.path.join(os.path.realpath(os.path.join(directory, os.fsdecode(value))), ".git")
            # git takes the setting away when it removes the checkout.
            return "/modules/" in directory and (pointed_to(dot_git) == directory or not changes[_WORKTREE])

        found = harmless_changes(settings_in(logins.without_logins(real)), changes, is_checkout)
        losing = logins.losing_a_login(logins.with_logins(found, settings), settings)
        return {key: values for key, values in found.items() if key not in losing}

    def _for_seats(self, real: bytes) -> bytes:
        shown = logins.without_logins(real)
        if shown == real:
            return real
        # git passes over an included file that is not there.
        include = edited(b"", {Key(b"include", b"", b"path"): [os.fsencode(self._logins_file)]})
        return shown + line_end_for(shown) + include

    def _edit_real(self, real: bytes, changes: Settings) -> bytes:
        with ParentOf(self.real) as (directory, name):
            file = os.open(name, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory)
        try:
            if os.pread(file, len(real) + 1, 0) != real:
                raise FileExistsError(f"{self.real} has just been changed")
            edit_in_place(file, real, changes)
            written = os.pread(file, os.fstat(file).st_size, 0)
        finally:
            os.close(file)
        if real == self._merged["real"]:
            self._merged.update({"real": written, "tidy": edited(self._merged["tidy"], changes)})
        return written

    def _replace_copy(self, real: bytes, copy: bytes | None, waiting: Settings) -> None:
        base = self._for_seats(real)
        put(self._logins_file, None if base == real else (0o600, logins.logins_of(real)))
        if copy is None:
            put(self.copy, (0o644, edited(base, waiting)))
        else:
            with GitLock(self.copy):
                if read_config(self.copy) != copy:  # what it has gained must be carried over first
                    raise FileExistsError(f"{self.copy} has just been changed")
                put(self.copy, (0o644, edited(base, waiting)))
        if real != self._merged["real"]:
            self._merged.update({"real": real, "tidy": real})
        self._merged["base"] = base

    def settle(self, approved: Settings, dropped: Settings) -> None:
        """Give the real config what the user approved, and take from the copy what they dropped."""
        real, copy, held = read_config(self.real), read_config(self.copy), settings_in(self._merged["held"])
        if real is None:
            return
        rest = self._seats_changes(real, copy)
        rest = {key: values for key, values in rest.items() if (dropped | approved).get(key) != values}
        if approved:
            with GitLock(self.real):
                real = self._edit_real(real, logins.with_logins(approved, settings_in(real)))
        self._merged["held"] = edited(b"", {key: held[key] for key in held.keys() - approved.keys() - dropped.keys()})
        self._replace_copy(real, copy, rest)

    def offer(self, settings: Settings) -> None:
        """Have these wait."""
        real, copy = read_config(self.real), read_config(self.copy)
        if real is None:
            return
        shown = settings_in(logins.without_logins(edited(b"", settings)))
        held = {key: values for key, values in settings.items() if shown.get(key, []) != values}
        waiting = {key: values for key, values in settings.items() if key not in held}
        self._merged["held"] = edited(self._merged["held"], held)
        self._replace_copy(real, copy, self._seats_changes(real, copy) | waiting)

    def set_aside(self, former: Settings) -> None:
        """Give these keys of the real config their former values, and have the present ones wait.

        git's lock is not waited for, since a seat can hold it.
        """
        real, copy = read_config(self.real) or b"", read_config(self.copy)
        waiting, settings = self._seats_changes(real, copy), settings_in(real)
        shown = settings_in(logins.without_logins(real))
        present = {key: values for key, values in settings.items() if key in former}
        held = {key: values for key, values in present.items() if shown.get(key) != values}
        waiting |= {key: values for key, values in present.items() if key not in held}
        put(f"{self.copy}.lock", None)
        self._replace_copy(real, copy, waiting)
        self._merged["held"] = edited(self._merged["held"], held)
        real = self._edit_real(real, former)
        self._replace_copy(real, read_config(self.copy), waiting)

    def tidy(self) -> None:
        """Write the real config as git would have. Only for when no seat has a mount on it."""
        put(f"{self.copy}.lock", None)  # a seat was killed with it
        merged = self._merged
        if merged["tidy"] != merged["real"]:
            with GitLock(self.real):
                if read_config(self.real) == merged["real"]:
                    put(self.real, (stat.S_IMODE(os.lstat(self.real).st_mode), merged["tidy"]))
                    merged["real"] = merged["tidy"]
