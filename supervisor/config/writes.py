"""The one way to change a config file."""

import errno
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from policies.config.edits import Change, edited, new_document
from policies.config.layers import Document, Scope, layer_of, parse_document
from policies.errors import BadInput, Failure, UsageError
from policies.formats.documents import decode
from policies.formats.jsonc_edit import lost_comments, rewritten
from policies.world import MAX_FILE_BYTES, World
from supervisor.base.environment import KEEPER
from supervisor.base.locks import Lock
from supervisor.config.files import ConfigFiles, config_files
from supervisor.config.limit_checks import refuse_new_mistakes
from supervisor.storage.atomic import write_file


@dataclass(frozen=True)
class Rewrite:
    """What a change makes of one file."""

    path: Path
    document: Document
    original: str
    """Empty if there is no file yet."""
    text: str

    @property
    def changed(self) -> bool:
        return self.text != self.original

    @property
    def notices(self) -> list[str]:
        """For the user: each comment that goes with a removed value."""
        lost = lost_comments(self.original, self.text) if self.changed else ()
        return [f"a comment went with the value it was in: {comment}" for comment in lost]


def edit_scope(world: World, scope: Scope, change: Change, *, create: bool = False) -> Rewrite:
    """Apply `change` to one scope's document, under a lock and atomically, keeping comments and key order.

    Fails, and writes nothing, if the file is unreadable, the result is invalid or a lock would defeat it.
    An absent file is made only if something changed, or with `create`.
    """
    if scope == "org":
        raise UsageError("the org scope is read-only here; change it on the server, then run agent-compose config pull")
    world = world.unrecorded()
    path = config_files(world).of(scope).path
    # The lock would make the folder, which a write that is refused or changes nothing must not leave behind.
    if world.kind(path) == "absent" and not (rewrite := rewrite_of(world, scope, change, create=create)).changed:
        return rewrite
    if scope == "user" and world.variable(KEEPER):  # the private home would take the write, and nobody would read it
        raise _read_only_in_seat(path)
    with file_lock(world, path):
        rewrite = rewrite_of(world, scope, change, create=create)
        if rewrite.changed:
            write_file(rewrite.path, rewrite.text)
    return rewrite


def rewrite_of(world: World, scope: Scope, change: Change, *, create: bool = False) -> Rewrite:
    """What `edit_scope` would write, with all its checks."""
    found = config_files(world)
    path = found.of(scope).path
    # Without the higher scopes there is no telling what they lock.
    found.require("org", "user", scope)
    _refuse_foreign_target(world, found, scope, path)
    data = world.read(path)
    before = new_document() if data is None else parse_document(decode(data, path), path)
    after = edited(found.layers(), scope, before, change, path)
    if any(after.get(key) != before.get(key) for key in ("launch", "vcs")):
        refuse_new_mistakes(layer_of(scope, before).values, layer_of(scope, after).values, path, world)
    original = (data or b"").decode()
    # Python holds 1 and true to be equal.
    if json.dumps(after) == json.dumps(before) and not (create and data is None):
        return Rewrite(path, after, original, original)
    text = rewritten(original, after, path)
    if len(text.encode()) > MAX_FILE_BYTES:
        raise BadInput(f"{path} would be over {MAX_FILE_BYTES:,} bytes, and unreadable; store less in it")
    return Rewrite(path, after, original, text)


@contextmanager
def file_lock(world: World, path: Path) -> Iterator[None]:
    """Exclude other writers of a config file. The lock is beside it, since a seat cannot write to our state."""
    target = world.resolve(path)
    lock = target.with_name(f".{target.name}.lock")
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        with Lock(lock):
            try:
                yield
            finally:
                lock.unlink(missing_ok=True)  # whoever waits for it then makes a new one
    except OSError as error:
        if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM) and world.variable(KEEPER):
            raise _read_only_in_seat(path) from None
        raise


def _read_only_in_seat(path: Path) -> Failure:
    return Failure(f"{path} is read-only in this seat; propose the change with the settings skill, or run this outside")


def _refuse_foreign_target(world: World, found: ConfigFiles, scope: Scope, path: Path) -> None:
    """Refuse a file that links to a higher scope's or into our state, as one in a cloned repository may."""
    target = world.resolve(path)
    higher = [file.path for file in found.files if file.scope in ("org", "user") and file.scope != scope]
    if target in map(world.resolve, higher) or target.is_relative_to(world.resolve(world.state)):
        raise BadInput(f"{path} is a link to {target}, which is not the {scope} file; remove the link")
