"""Making a child's private git directory ready for a launch, and closing it when the child has ended."""

import contextlib
import os
import stat
import time
from collections.abc import Iterable, Mapping
from typing import Any

from policies.errors import Failure
from policies.formats.git_edits import Key, edited, settings_in
from supervisor.base.environment import state_of
from supervisor.base.locks import FOREVER, take_lock
from supervisor.base.safe_paths import ParentOf, open_directory, read_plain_file
from supervisor.base.system import ABSENT, digest, encode, remove_tree
from supervisor.base.users_programs import search_path_outside
from supervisor.sandbox.git_store import logins
from supervisor.sandbox.git_store.files import put, read_config, read_hooks
from supervisor.sandbox.git_store.linked import names_in, pointed_to
from supervisor.sandbox.git_store.store import GitStore
from supervisor.sandbox.private_git.carrying import Carrying, read_notes
from supervisor.sandbox.private_git.contents import MAX_FILE_BYTES, SYMBOLIC
from supervisor.sandbox.private_git.places import BORROWED, PROMPT, GitPlaces

_COPIED = ("info/exclude", "info/attributes", "info/grafts", "description")
_REF_FORMAT = Key(b"extensions", b"", b"refstorage")
_BUSY_SECONDS, _RETRY_SECONDS = 3, 0.2


def carrying_for(reach: Mapping[str, Any], env: dict[str, str]) -> Carrying:
    private = reach["private_git"]
    writable = [rule["path"] for rule in reach["rules"] if rule["access"] == "write"]
    places = GitPlaces(reach["workspace"], private["own"])
    return Carrying(places, private["branch"], state_of(env), search_path_outside(env, writable))


def open_private(reach: Mapping[str, Any], env: dict[str, str], *, is_mounted: bool) -> int:
    """The child counts as running for as long as any process holds the descriptor that is returned."""
    with carrying_for(reach, env) as carrying:
        places, notes, real = carrying.places, carrying.notes, carrying.real_refs()
        branch = f"refs/heads/{reach['private_git']['branch']}"
        if real.checked_out != branch:
            raise Failure(
                f"{places.worktree} is not on its branch; run git switch {reach['private_git']['branch']} there"
            )
        os.close(open_directory(places.private, create=True))
        carrying.carry_out(real)  # a killed keeper may have left something
        if real.values[branch] != notes["refs"].get(branch):  # what the child was in the middle of no longer applies
            _remove(places.private_own)
            notes["config"] = notes["index"] = ""
        notes["is_open"] = True
        _lay_out(places, branch, real.main_head)
        _borrow(places, reach["private_git"]["shown"], is_mounted)
        _give_settings(carrying, state_of(env), is_mounted)
        carrying.carry_in(real)
        running = os.open(places.folder, os.O_RDONLY | os.O_DIRECTORY)
        take_lock(running, shared=True, patience=FOREVER)
    if not is_mounted:
        _point_at(places, places.private_own)
    return running


def _remove(path: str) -> None:
    with contextlib.suppress(*ABSENT), ParentOf(path) as (directory, name):
        remove_tree(name, directory)


def _link(path: str, target: str) -> None:
    _remove(path)
    put(path, (stat.S_IFLNK, encode(target)))


def _point_at(places: GitPlaces, directory: str) -> None:
    """The file keeps its time, by which a parent's keeper knows the worktree that it had made."""
    path = f"{places.worktree}/.git"
    made = os.lstat(path).st_mtime_ns if os.path.lexists(path) else None
    put(path, (0o644, encode(f"gitdir: {directory}\n")))
    if made:
        os.utime(path, ns=(made, made), follow_symlinks=False)


def _lay_out(places: GitPlaces, branch: str, main_head: str | None) -> None:
    top, own = places.private, places.private_own
    for directory in (f"{top}/refs/heads", f"{top}/refs/tags", f"{top}/logs", own, f"{places.own}/modules"):
        os.close(open_directory(directory, create=True))
    for directory in (top, own):  # no git of the child's is left to hold a lock
        for name in [name for name in names_in(directory) if name.endswith(".lock")]:
            _remove(f"{directory}/{name}")
    _remove(f"{top}/commondir")
    texts = {
        f"{top}/HEAD": SYMBOLIC + (main_head or "refs/heads/main"),
        f"{own}/commondir": "../..",
        f"{own}/gitdir": f"{places.worktree}/.git",
    }
    copies = {f"{top}/{name}": f"{places.common}/{name}" for name in _COPIED}
    if not os.path.lexists(f"{own}/HEAD"):
        texts[f"{own}/HEAD"] = SYMBOLIC + branch
        copies[f"{top}/shallow"] = f"{places.common}/shallow"
        copies[f"{own}/info/sparse-checkout"] = f"{places.own}/info/sparse-checkout"
    for path, source in copies.items():
        if (data := read_plain_file(source, MAX_FILE_BYTES)) is not None:
            put(path, (0o644, data))
    for path, text in texts.items():
        put(path, (0o644, encode(f"{text}\n")))


def _borrow(places: GitPlaces, shown: Iterable[str], is_mounted: bool) -> None:
    """Link to what the child shares with the real directory, or clear the places on which that will be mounted."""
    links = {f"{places.private}/{name}": f"{places.common}/{name}" for name in shown}
    links |= {f"{places.private_own}/{name}": f"{places.own}/{name}" for name in ("modules", PROMPT)}
    for path in (*links, f"{places.private}/{BORROWED}"):
        _remove(path)
    for path, target in () if is_mounted else links.items():
        _link(path, target)
    if os.path.lexists(f"{places.own}/git-crypt"):
        _link(f"{places.private_own}/git-crypt", "../../git-crypt")
    # Absolute, since Git LFS looks for its own files beside these and takes a path as it is.
    objects = f"{places.common}/{BORROWED}/objects" if is_mounted else f"{places.common}/objects"
    put(f"{places.private}/objects/info/alternates", (0o644, encode(f"{objects}\n")))


def _give_settings(carrying: Carrying, state: str, is_mounted: bool) -> None:
    """The child's own changes to its config last from one launch to the next, unless the repository's has changed."""
    places = carrying.places
    hooks, real_hooks = f"{places.private}/hooks", f"{places.common}/hooks"
    if is_mounted:
        with GitStore(state, places.common) as store:
            store.merge(["config"])
            config, seats_hooks = (
                read_config(f"{store.seats}/{store.copy_of('config')}") or b"",
                read_hooks(store.seats),
            )
    else:
        # Included, so that what it includes by a relative path is found. git reads the format from no include.
        settings = settings_in(read_config(f"{places.common}/config") or b"").items()
        form = {
            key: values for key, values in settings if key[0] == b"extensions" or key[2] == b"repositoryformatversion"
        }
        config = edited(b"", {Key(b"include", b"", b"path"): [encode(f"{places.common}/config")]}) + edited(b"", form)
    if not is_mounted or os.path.islink(real_hooks):
        _link(hooks, os.readlink(real_hooks) if is_mounted else real_hooks)
    else:
        if os.path.islink(hooks):
            _remove(hooks)
        for name, hook in seats_hooks.items():
            put(f"{hooks}/{name}", hook)
    config = edited(config, {_REF_FORMAT: []}) + b"\n[core]\n\tsplitIndex = false\n"
    own_config = logins.without_logins(read_config(f"{places.own}/config.worktree") or b"")
    if (mark := digest(config + b"\0" + own_config)) != carrying.notes["config"]:
        put(f"{places.private}/config", (0o644, config))
        put(f"{places.private_own}/config.worktree", (0o644, own_config) if own_config else None)
        carrying.notes["config"] = mark


def close_private(carrying: Carrying, *, was_redirected: bool = False) -> list[str]:
    """Carry out all that an ended child left. Returns the refs that hold what is not on its branch."""
    places, deadline = carrying.places, time.monotonic() + _BUSY_SECONDS
    if was_redirected or pointed_to(f"{places.worktree}/.git") == places.private_own:
        _point_at(places, places.own)
    with contextlib.suppress(OSError), ParentOf(f"{places.own}/modules") as (directory, name):
        os.rmdir(name, dir_fd=directory)  # git takes even an empty one for submodules
    while True:
        try:
            with carrying:
                try:
                    carrying.carry_out(real := carrying.real_refs())
                    kept = carrying.keep_the_rest(real)
                finally:
                    remove_tree(carrying.scratch)
                carrying.notes["is_open"] = False
                return kept
        except (FileExistsError, Failure):  # somebody's git may hold a lock
            if time.monotonic() > deadline:
                raise
            time.sleep(_RETRY_SECONDS)


def catch_up(places: GitPlaces, env: dict[str, str]) -> None:
    """Make sure that the real repository has what the worktree's child has committed, also if its keeper was killed."""
    if not (notes := read_notes(places)) or not notes["is_open"]:
        return
    branch = notes["branch"].removeprefix("refs/heads/")
    carrying = Carrying(places, branch, state_of(env), search_path_outside(env, [places.worktree]))
    running = os.open(places.folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        has_ended = take_lock(running)
    finally:
        os.close(running)
    if has_ended:
        close_private(carrying)
    else:
        with contextlib.suppress(FileExistsError), carrying:
            carrying.carry_out(carrying.real_refs())
