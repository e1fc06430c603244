"""What we know of a projection.

The sidecar in the target is for other tools, and a clone or a seat can write anything there. What we wrote is
in the record, in the state directory.
"""

import json
import os
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from policies.world import World
from supervisor.storage.atomic import make_private_directory, replace_entry
from supervisor.storage.state import read_object

FOLDER = ".agent-compose"
SIDECAR = f"{FOLDER}/projection.json"


@dataclass(frozen=True)
class ProjectionRecord:
    target: str
    layout: str
    scope: str
    bundle: str
    names: list[str]
    """The role's slug, then its aliases."""
    request: str | None
    sidecar: str
    """The digest of the sidecar, which is written last."""
    files: dict[str, str]
    """The digest of each file that we own."""
    matching: dict[str, str]
    """Files that are not ours, and already held what we would have written."""
    earlier: dict[str, str] = field(default_factory=dict, compare=False)
    """What those that were about to change held, so that an interrupted change leaves nothing unclaimed."""


def record_id(target: Path) -> str:
    return sha256(os.fsencode(os.path.realpath(target))).hexdigest()[:32]


def records_directory(world: World) -> Path:
    return world.state / "projections"


def read_record(world: World, identifier: str) -> ProjectionRecord | None:
    try:
        return ProjectionRecord(**read_object(world, records_directory(world) / f"{identifier}.json"))
    except TypeError:
        return None


def write_record(world: World, record: ProjectionRecord) -> None:
    path = make_private_directory(records_directory(world)) / f"{record_id(Path(record.target))}.json"
    replace_entry(path, json.dumps(vars(record)).encode(), 0o600)


def read_sidecar(world: World, target: Path) -> dict[str, Any]:
    return read_object(world, target / SIDECAR)


def projected_bundle(world: World, target: Path) -> Path | None:
    """The bundle that the sidecar names."""
    bundle = read_sidecar(world, world.cwd / target).get("bundle")
    return Path(bundle) if bundle and isinstance(bundle, str) else None


def bundles_in_use(world: World) -> set[Path]:
    """The bundle of every projection that is still in place."""
    names = world.entries(records_directory(world), ignore=(".",))
    known = filter(None, (read_record(world, name.removesuffix(".json")) for name in names))
    return {Path(record.bundle) for record in known if world.kind(Path(record.target, SIDECAR)) != "absent"}


def written_beneath(world: World, target: Path) -> set[str]:
    """The full path of each file that a projection into `target` wrote."""
    record = read_record(world.unrecorded(), record_id(target))
    return {f"{target}/{path}" for path in record.files} if record else set()
