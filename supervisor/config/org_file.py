"""Holding a joined machine's org file to what its server sent, and changing the record of that."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from policies.config.layers import FILE_NAMES
from policies.errors import Failure, cause_of
from policies.membership import Membership, membership_lock_path, membership_path, read_membership, team_folder
from policies.world import World, abbreviate
from supervisor.base.locks import Lock
from supervisor.config.files import FOLDER, holds_document
from supervisor.storage.atomic import make_private_directory, replace_entry, write_file


def org_path(world: World) -> Path:
    return world.home / FOLDER / FILE_NAMES["org"]


@contextmanager
def membership_lock(world: World) -> Iterator[None]:
    """Exclude whoever else changes the membership or the org file, which have to agree."""
    make_private_directory(team_folder(world))
    with Lock(membership_lock_path(world)):
        yield


def store_membership(world: World, membership: Membership) -> None:
    data = json.dumps(membership._asdict(), indent=2).encode() + b"\n"
    if world.unrecorded().read(membership_path(world)) != data:
        replace_entry(membership_path(world), data, 0o600, durable=True)


def set_aside(world: World, data: bytes) -> Path:
    """Keep an org file that is about to be replaced, and that we did not write."""
    copy = make_private_directory(world.state / "sync") / f"managed-{time.time_ns()}.json"
    write_file(copy, data, 0o600)
    return copy


def restore_org_file(world: World) -> str | None:
    """Put the file back as it was pulled, if it is missing or altered. Returns a line for the user if it was."""
    world, path = world.unrecorded(), org_path(world)
    membership = read_membership(world)
    if not membership or membership.document is None or holds_document(world, path, membership.document):
        return None
    try:
        with membership_lock(world):
            membership = read_membership(world)  # a pull may have been between its two writes
            if not membership or membership.document is None or holds_document(world, path, membership.document):
                return None
            data = world.read(path)
            kept = f"; the altered one is in {abbreviate(world, set_aside(world, data))}" if data else ""
            write_file(path, json.dumps(membership.document, indent=2, ensure_ascii=False) + "\n")
    except OSError as error:
        raise Failure(f"cannot restore {path} ({cause_of(error)}); fix that and launch again") from None
    return f"{abbreviate(world, path)} was restored as {membership.server} sent it{kept}"
