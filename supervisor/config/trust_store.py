"""`~/.agent-compose/trust.json`: what each checkout last said, and what the user approved there."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from policies.config.trust import LaunchSection, TrustState
from policies.errors import BadInput
from policies.world import World
from supervisor.base.locks import Lock
from supervisor.storage.atomic import make_private_directory, write_file


@dataclass
class TrustStore:
    standings: dict[str, TrustState] = field(default_factory=dict)
    """By the path of a workspace or repo file. The name is the key in the stored file."""
    approvals: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each checkout, the digest of the approved content of each kind."""


def trust_store_path(world: World) -> Path:
    return world.state / "trust.json"


def read_trust_store(world: World) -> TrustStore:
    data = world.read(trust_store_path(world))
    if data is None:
        return TrustStore()
    try:
        stored = json.loads(data)
        standings = {
            path: TrustState(**{name: section and LaunchSection(**section) for name, section in state.items()})
            for path, state in stored["standings"].items()
        }
        return TrustStore(standings, {root: dict(kinds) for root, kinds in stored["approvals"].items()})
    except (ValueError, KeyError, TypeError, AttributeError):
        raise BadInput(f"{trust_store_path(world)} is damaged; remove it, then trust each checkout again") from None


@contextmanager
def editing_trust_store(world: World) -> Iterator[TrustStore]:
    path = trust_store_path(world)
    with Lock(make_private_directory(world.state) / "trust.lock"):
        store = read_trust_store(world.unrecorded())
        yield store
        data = json.dumps(asdict(store), indent=2).encode() + b"\n"
        write_file(path, data, 0o600)
    world.wrote(path, data)
