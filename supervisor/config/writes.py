"""The one way to change a config file."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from policies.config.edits import Change, edited, new_document
from policies.config.layers import Document, Scope
from policies.config.source_text import lost_comments
from policies.documents import decode, parse_json
from policies.errors import BadInput, UsageError
from policies.jsonc_edit import rewritten
from policies.world import MAX_FILE_BYTES, World
from supervisor.config.files import ConfigFiles, config_files
from supervisor.storage.atomic import make_private_directory, write_file
from supervisor.storage.locks import locked


@dataclass(frozen=True)
class Written:
    path: Path
    document: Document
    changed: bool
    notices: tuple[str, ...] = ()
    """For the user: each comment that went with a removed value."""


def edit_scope(world: World, scope: Scope, change: Change, *, create: bool = False) -> Written:
    """Apply `change` to one scope's document, under a lock and atomically, keeping comments and key order.

    Fails, and writes nothing, if the file is unreadable, the result is invalid or a lock would defeat it.
    An absent file is made only if something changed, or with `create`.
    """
    if scope == "org":
        raise UsageError("the org scope is read-only here; change it on the server, then run agent-compose config pull")
    world = world.unrecorded()
    path = config_files(world).of(scope).path
    with file_lock(world, path):
        found = config_files(world)
        # Without the higher scopes there is no telling what they lock.
        found.require("org", "user", scope)
        _refuse_foreign_target(world, found, scope, path)
        data = world.read(path)
        before = new_document() if data is None else parse_json(decode(data, path), path) or {}
        after = edited(found.layers(), scope, before, change, path)
        # Python holds 1 and true to be equal.
        changed = json.dumps(after) != json.dumps(before) or (create and data is None)
        if not changed:
            return Written(path, after, False)
        original = (data or b"").decode()
        text = rewritten(original, after, path)
        if len(text.encode()) > MAX_FILE_BYTES:
            raise BadInput(f"{path} would be over {MAX_FILE_BYTES:,} bytes, and unreadable; store less in it")
        write_file(path, text)
    notices = (f"a comment went with the value it was in: {comment}" for comment in lost_comments(original, text))
    return Written(path, after, True, tuple(notices))


@contextmanager
def file_lock(world: World, path: Path) -> Iterator[None]:
    """Exclude other writers of a config file. The lock is in the state directory, so the checkout stays clean."""
    name = hashlib.sha256(os.fsencode(world.resolve(path))).hexdigest()[:16]
    with locked(make_private_directory(world.state / "locks") / f"config-{name}.lock"):
        yield


def _refuse_foreign_target(world: World, found: ConfigFiles, scope: Scope, path: Path) -> None:
    """A cloned repository can link its file to one that outranks it."""
    target = world.resolve(path)
    higher = [file.path for file in found.files if file.scope in ("org", "user") and file.scope != scope]
    if target in map(world.resolve, higher) or target.is_relative_to(world.resolve(world.state)):
        raise BadInput(f"{path} is a link to {target}, which is not the {scope} file; remove the link")
