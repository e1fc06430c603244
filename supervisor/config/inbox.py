"""`~/.agent-compose/proposals/`: one file for each proposal. A seat can read them and never write them."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, ValidationError

from policies.config.proposal import MAX_BYTES, Proposal
from policies.errors import BadInput, Failure
from policies.formats.documents import Model
from policies.world import World
from supervisor.base.locks import Lock
from supervisor.config.preview import preview
from supervisor.config.writes import Rewrite
from supervisor.storage.atomic import make_private_directory, write_file

MAX_PENDING = 100
_KEPT_DECISIONS = 200
Status = Literal["pending", "applied", "rejected", "failed"]


class ProposingSeat(Model):
    """The seat that asked, as its keeper knows it."""

    pid: int
    keeper_pid: int
    role: str | None


class StoredProposal(Model):
    id: str
    made: AwareDatetime
    directory: Path
    """The working directory, which decides the files that apply."""
    seat: ProposingSeat | None
    proposal: Proposal
    status: Status = "pending"
    note: str = ""

    def summary(self) -> dict[str, str]:
        fields = {"id": self.id, "status": self.status, "scope": self.proposal.scope, "reason": self.proposal.reason}
        return fields | {"note": self.note, "directory": str(self.directory)}


def entries(world: World) -> list[StoredProposal]:
    """Every stored proposal, oldest first."""
    found = []
    for path in (world.state / "proposals").glob("*.json"):
        try:
            found.append(StoredProposal.model_validate_json(path.read_bytes()))
        except FileNotFoundError:
            continue
        except ValidationError:
            raise BadInput(f"{path} is damaged; remove it") from None
    return sorted(found, key=lambda entry: entry.made)


def pending(world: World) -> list[StoredProposal]:
    return [entry for entry in entries(world) if entry.status == "pending"]


def check(world: World, proposal: Proposal) -> Rewrite:
    if len(proposal.model_dump_json().encode()) > MAX_BYTES:
        raise BadInput(f"a proposal may have at most {MAX_BYTES:,} bytes; split it")
    rewrite = preview(world, proposal)
    if not rewrite.changed:
        raise BadInput(f"the {proposal.scope} file already says that; there is nothing to propose")
    return rewrite


def submit(world: World, proposal: Proposal, seat: ProposingSeat | None) -> StoredProposal:
    """Store a proposal that has passed `check`."""
    with locked(world):
        known = entries(world)
        if sum(entry.status == "pending" for entry in known) >= MAX_PENDING:
            raise Failure(f"{MAX_PENDING} proposals are waiting; ask the user to run agent-compose settings --review")
        for old in [entry for entry in known if entry.status != "pending"][:-_KEPT_DECISIONS]:
            _path(world, old).unlink()
        entry = StoredProposal(
            id=os.urandom(6).hex(), made=datetime.now(UTC), directory=world.cwd, seat=seat, proposal=proposal
        )
        _store(world, entry)
    return entry


def decide(world: World, entry: StoredProposal, status: Status, note: str = "") -> None:
    _store(world, entry.model_copy(update={"status": status, "note": note}))


def locked(world: World) -> Lock:
    """Exclude other submissions and decisions."""
    return Lock(make_private_directory(world.state / "proposals") / "lock")


def _store(world: World, entry: StoredProposal) -> None:
    write_file(_path(world, entry), entry.model_dump_json(), 0o600)


def _path(world: World, entry: StoredProposal) -> Path:
    return world.state / "proposals" / f"{entry.id}.json"
