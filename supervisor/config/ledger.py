"""`~/.agent-compose/trust.json`: what each checkout last said, and what the user approved there."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from policies.config.trust import Standing, Terms
from policies.errors import BadInput
from policies.world import World
from supervisor.base.locks import Lock
from supervisor.storage.atomic import make_private_directory, write_file


@dataclass
class Ledger:
    standings: dict[str, Standing] = field(default_factory=dict)
    """By the path of a workspace or repo file."""
    approvals: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each checkout, the digest of the approved content of each kind."""


def ledger_path(world: World) -> Path:
    return world.state / "trust.json"


def read_ledger(world: World) -> Ledger:
    data = world.read(ledger_path(world))
    if data is None:
        return Ledger()
    try:
        stored = json.loads(data)
        standings = {
            path: Standing(**{name: terms and Terms(**terms) for name, terms in standing.items()})
            for path, standing in stored["standings"].items()
        }
        return Ledger(standings, {root: dict(kinds) for root, kinds in stored["approvals"].items()})
    except (ValueError, KeyError, TypeError, AttributeError):
        raise BadInput(f"{ledger_path(world)} is damaged; remove it, then trust each checkout again") from None


@contextmanager
def editing_ledger(world: World) -> Iterator[Ledger]:
    path = ledger_path(world)
    with Lock(make_private_directory(world.state) / "trust.lock"):
        ledger = read_ledger(world.unrecorded())
        yield ledger
        data = json.dumps(asdict(ledger), indent=2).encode() + b"\n"
        write_file(path, data, 0o600)
    world.wrote(path, data)
