"""The machines that have pulled, as each last described itself."""

import json
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from supervisor.sync.protocol import CheckIn, policy_digest
from supervisor.sync.reportable import bounded
from supervisor.webapp.accounts import User
from supervisor.webapp.database import Database
from supervisor.webapp.stored_configs import org_revision


@dataclass(frozen=True)
class TeamMachine:
    id: int
    name: str
    owner: str
    version: str
    last_contact: datetime
    revision: int
    """Of the org's config, as last pulled."""
    current: bool
    """Whether that is the org's config as it is now."""
    trouble: str


def current_policy(database: Database) -> str:
    org = org_revision(database)
    return policy_digest(org.document if org.text else None)


def note_contact(database: Database, owner: User | None, said: CheckIn) -> int:
    """Returns the machine's number. Ids are each owner's own, so no machine can speak for another's.

    The machine that has no owner is the server's, whose audit log it reads by itself.
    """
    key = (owner and owner.id, said.id)
    name, version, trouble = bounded([said.name, said.version, said.trouble])
    facts = (name, version, time.time(), said.revision, said.policy, trouble, json.dumps(said.roles))
    columns = "name, version, seen, revision, policy, trouble, roles"
    for (number,) in database.run("SELECT id FROM machines WHERE user IS ? AND own_id = ?", *key):
        statement = f"UPDATE machines SET ({columns}, retired) = (?, ?, ?, ?, ?, ?, ?, 0) WHERE id = ?"
        database.run(statement, *facts, number)
        return int(number)
    return database.insert(
        f"INSERT INTO machines (user, own_id, {columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *key, *facts
    )


def machines_of(database: Database, user: User) -> list[TeamMachine]:
    """The user's own, by name. An admin has everybody's."""
    query = """
        SELECT machines.id, machines.name, users.name, version, seen, revision, policy, trouble
        FROM machines JOIN users ON users.id = user
        WHERE NOT retired AND (? OR user = ?) ORDER BY users.name, machines.name, machines.id
    """
    current, rows = current_policy(database), database.run(query, user.admin, user.id)
    return [
        TeamMachine(key, name, owner, version, datetime.fromtimestamp(seen, UTC), revision, policy == current, trouble)
        for key, name, owner, version, seen, revision, policy, trouble in rows
    ]


def retire(database: Database, machine: int) -> None:
    """Take a machine off the lists until its next contact. Its seats stay."""
    database.run("UPDATE machines SET retired = 1 WHERE id = ?", machine)


def roles_on_machines(database: Database) -> set[str]:
    rows = database.run("SELECT DISTINCT roles FROM machines WHERE NOT retired")
    return {name for (roles,) in rows for name in json.loads(roles)}
