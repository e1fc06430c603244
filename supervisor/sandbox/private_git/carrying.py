"""Keeping a child's private git directory and the real one in step.

Each side is compared with the notes of the last time, to tell who has moved what. A step that is cut short is done
again, so a kill loses nothing.
"""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple, TypedDict

from policies.errors import Failure
from supervisor.base.locks import Lock
from supervisor.base.safe_paths import read_plain_file
from supervisor.base.seats_remotes import folder_in
from supervisor.base.system import digest, encode
from supervisor.sandbox.git_store.files import put
from supervisor.sandbox.git_store.linked import names_in
from supervisor.sandbox.private_git.contents import (
    MAX_FILE_BYTES,
    SYMBOLIC,
    Index,
    PrivateRefs,
    is_object_id,
    read_index,
    replace_index,
)
from supervisor.sandbox.private_git.places import GitPlaces
from supervisor.sandbox.private_git.transfer import Transfer

# These belong to one worktree. The stash does so for a child, so that it cannot pop somebody else's.
_NOT_SHOWN = ("refs/stash", "refs/bisect/", "refs/worktree/", "refs/rewritten/", "refs/children/")
_FIELDS = ("refname", "objectname", "symref", "HEAD", "worktreepath")


class Notes(TypedDict):
    branch: str
    """Its full name."""
    is_open: bool
    """True from a launch until all that the child left has been carried out."""
    refs: dict[str, str]
    index: str
    config: str
    """The digest of the settings that the child was last given."""
    kept: list[str]


class RealRefs(NamedTuple):
    values: dict[str, str]
    main_head: str | None
    checked_out: str | None
    """The branch of the child's worktree."""

    @property
    def objects(self) -> set[str]:
        return set(filter(is_object_id, self.values.values()))


def read_notes(places: GitPlaces) -> Notes | None:
    try:
        notes: Notes = json.loads(read_plain_file(places.notes, MAX_FILE_BYTES) or b"")
    except (ValueError, RecursionError):
        return None
    return notes if isinstance(notes, dict) and notes.keys() == Notes.__annotations__.keys() else None


class Carrying:
    """Use it in a `with`, which locks it and saves the notes. FileExistsError means that git was at work: try again."""

    def __init__(self, places: GitPlaces, branch: str, state: str, search_path: str) -> None:
        self.places = places
        self.scratch = f"{folder_in(os.path.realpath(state))}/child-{digest(encode(places.own))}"
        self._branch = f"refs/heads/{branch}"
        self._private = PrivateRefs(places)
        self._transfer = Transfer(places, self.scratch, search_path)

    def __enter__(self) -> "Carrying":
        self._lock = Lock(self.scratch, is_directory=True)
        for _ in range(2):  # whoever held the lock may have removed the directory
            os.makedirs(os.path.dirname(self.scratch), 0o700, exist_ok=True)
            os.makedirs(self.scratch, 0o700, exist_ok=True)
            with contextlib.suppress(FileNotFoundError):
                self._lock.__enter__()
                break
        else:
            raise FileExistsError(f"{self.scratch} has just been removed")
        new: Notes = {"branch": self._branch, "is_open": False, "refs": {}, "index": "", "config": "", "kept": []}
        self.notes = read_notes(self.places) or new
        self._saved = json.dumps(self.notes)
        return self

    def __exit__(self, *error: object) -> None:
        try:
            if (text := json.dumps(self.notes)) != self._saved and os.path.isdir(self.places.folder):
                put(self.places.notes, (0o644, text.encode()))
        finally:
            self._lock.release()

    def real_refs(self) -> RealRefs:
        listing = self._transfer.real("for-each-ref", f"--format={''.join(f'%({each})%00' for each in _FIELDS)}")
        values, main_head, checked_out = {}, None, None
        for name, value, target, star, worktree in (row.split("\0") for row in listing.split("\0\n")[:-1]):
            if not name.startswith(_NOT_SHOWN):
                values[name] = SYMBOLIC + target if target else value
            main_head = name if star == "*" else main_head
            checked_out = name if worktree and os.path.realpath(worktree) == self.places.worktree else checked_out
        return RealRefs(values, main_head, checked_out)

    def carry_out(self, real: RealRefs) -> None:
        """Give the real repository the child's branch and index, where the child has changed them."""
        branch, notes = self._branch, self.notes
        # The branch is read first, since git writes the index before it moves a branch.
        childs, users, known = self._private.value_of(branch), real.values.get(branch), notes["refs"].get(branch)
        tips = [childs] if childs and is_object_id(childs) and childs not in (known, users) else []
        index = read_index(self.places.private_own) if real.checked_out == branch else None
        index = self._copy(tips, real, index if index and index.mark != notes["index"] else None)
        for tip in tips:
            if users and users != known and self._transfer.real("rev-list", "-1", users, f"^{tip}", "--"):
                self._transfer.real("update-ref", self._kept_name("overtaken", tip), tip)
                notes["refs"][branch] = tip  # the branch stays the user's, and `carry_in` hands it on
            else:
                self._transfer.real("update-ref", "-m", "acompose: from the child", branch, tip, users or "")
                real.values[branch] = tip
        if childs and childs == real.values.get(branch):
            notes["refs"][branch] = childs
        if index:
            if real.values.get(branch) == notes["refs"].get(branch):
                replace_index(self.places.own, read_index(self.places.own), index)
            notes["index"] = index.mark

    def _copy(self, tips: list[str], real: RealRefs, index: Index | None) -> Index | None:
        """Returns the index if it can be carried. One that is damaged must not hold back the commits."""
        if index:
            with contextlib.suppress(Failure):
                self._transfer.copy(tips, real.objects, index)
                return index
        if tips:
            self._transfer.copy(tips, real.objects)
        return None

    def carry_in(self, real: RealRefs) -> None:
        """Give the child what has changed outside. It follows `carry_out`."""
        branch, known = self._branch, self.notes["refs"]
        changed = {name for name in {*known, *real.values} if known.get(name) != real.values.get(name)}
        if branch in changed and (users := real.values.get(branch)):
            self._private.move(branch, known.get(branch) if self._private.value_of(branch) else None, users)
            known[branch] = users
        if others := changed - {branch}:
            childs = {name for name, value in self._private.branches().items() if value != known.get(name)}
            in_use = self._private.head().removeprefix(SYMBOLIC)
            values = {name: real.values.get(name) for name in others - childs - {in_use}}
            if values:
                self._private.update(values)
            self.notes["refs"] = {name: value for name, value in {**known, **values}.items() if value}
        index, former = read_index(self.places.own), read_index(self.places.private_own)
        is_new = real.checked_out == branch and index and index.mark != self.notes["index"]
        if index and is_new and (not former or former.mark == self.notes["index"]):
            self._copy_shared_indexes()
            replace_index(self.places.private_own, former, index)
            self.notes["index"] = index.mark

    def _copy_shared_indexes(self) -> None:
        """A split index lies partly in these. The child's git writes whole ones."""
        for name in [name for name in names_in(self.places.own) if name.startswith("sharedindex.")]:
            if data := read_plain_file(f"{self.places.own}/{name}", MAX_FILE_BYTES):
                put(f"{self.places.private_own}/{name}", (0o644, data))

    def keep_the_rest(self, real: RealRefs) -> list[str]:
        """Give a real ref to each commit that only the child's other branches, stash or detached HEAD hold."""
        elsewhere = real.objects | set(self.notes["refs"].values())
        tips = {label: tip for label, tip in self._other_tips() if is_object_id(tip) and tip not in elsewhere}
        kept = {self._kept_name(label, tip): tip for label, tip in tips.items()}
        gone = [name for name in self.notes["kept"] if name not in kept and name.startswith(self.places.kept_refs)]
        if kept:
            self._transfer.copy(kept.values(), real.objects)
        if kept or gone:
            updates = [*(f"update {name} {tip}" for name, tip in kept.items()), *(f"delete {name}" for name in gone)]
            self._transfer.real("update-ref", "--stdin", given=updates)
        self.notes["kept"] = list(kept)
        return list(kept)

    def _other_tips(self) -> Iterator[tuple[str, str]]:
        yield from ((name.removeprefix("refs/heads/"), tip) for name, tip in self._private.branches().items())
        yield from ((f"stash-{number}", tip) for number, tip in enumerate(reversed(self._private.stashes())))
        yield "HEAD", self._private.head()

    def _kept_name(self, label: str, tip: str) -> str:
        return f"{self.places.kept_refs}{re.sub(r'[^A-Za-z0-9_]+', '-', label)[:100]}-{tip[:12]}"
