"""The org's, the users' and the workspaces' documents with their history, and who may touch which."""

import json
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from policies.config.edits import edited, new_document
from policies.config.layers import ConfigLayer, Document, Scope, layer_of
from policies.config.merge import same
from policies.errors import BadInput, Failure
from supervisor.config.limit_checks import refuse_new_mistakes
from supervisor.sync.protocol import check_workspace_id, checked_layer
from supervisor.webapp.accounts import User
from supervisor.webapp.database import Database

PAGE = 20
MAX_REVISION = 2**62
_NAMES: dict[Scope, str] = {"org": "your organization", "user": "your config", "workspace": "the workspace"}
_REVISIONS = "SELECT number, author, note, created, document FROM revisions WHERE scope = ? AND owner = ?"


class HttpFailure(Failure):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Revision:
    number: int = 0
    author: str = ""
    note: str = ""
    created: float = 0
    text: str | None = None
    """JSON. None before the first save, and for a deleted workspace."""

    @cached_property
    def document(self) -> Document:
        document: Document = json.loads(self.text) if self.text else new_document()
        return document


class CatalogCheck(Protocol):
    def __call__(self, before: ConfigLayer, after: ConfigLayer, *, may_fetch: bool) -> None: ...


def org_revision(database: Database) -> Revision:
    """The org's current one, which every user may read."""
    rows = database.run(f"{_REVISIONS} ORDER BY number DESC LIMIT 1", "org", "")
    return Revision(*rows[0]) if rows else Revision()


class StoredConfig:
    """One document as one user may see it. A user scope is always the caller's own, also for an admin."""

    def __init__(
        self,
        database: Database,
        user: User,
        scope: Scope,
        workspace: str | None = None,
        catalog_check: CatalogCheck | None = None,
        *,
        for_people: bool = True,
    ) -> None:
        """For programs a scope is named after its file on a machine, which somebody in a browser never sees."""
        self._for_people = for_people
        self._database, self.user, self.scope, self._catalog_check = database, user, scope, catalog_check
        self.workspace = check_workspace_id(workspace or "") if scope == "workspace" else None
        self._key = (scope, self.workspace or (user.id if scope == "user" else ""))
        self._require_membership()

    @property
    def writable(self) -> bool:
        return self.scope != "org" or self.user.admin

    def current(self) -> Revision:
        return next(iter(self.history(limit=1)), Revision())

    def existing(self) -> Revision:
        """The current revision. The org and every user always have one, if an empty one."""
        current = self.current()
        if self.workspace and current.text is None:
            raise HttpFailure(404, f"there is no workspace {self.workspace!r}")
        return current

    def revision(self, number: int) -> Revision:
        for row in self._database.run(f"{_REVISIONS} AND number = ?", *self._key, number):
            return Revision(*row)
        if number:
            raise HttpFailure(404, f"there is no revision {number}")
        return Revision()

    def history(self, before: int = MAX_REVISION, limit: int = PAGE) -> list[Revision]:
        query = f"{_REVISIONS} AND number < ? ORDER BY number DESC LIMIT ?"
        return [Revision(*row) for row in self._database.run(query, *self._key, before, limit)]

    def layer(self) -> ConfigLayer:
        return layer_of(self.scope, self.current().document, name=_NAMES[self.scope] if self._for_people else None)

    def fault(self) -> str | None:
        """Why the stored document is invalid, if it is. Another release may have accepted it."""
        try:
            self.layer()
        except BadInput as error:
            return str(error)
        return None

    def layers_above(self) -> list[ConfigLayer]:
        """What can lock this document. One user's locks do not bind the team's workspace."""
        if self.scope == "org":
            return []
        org = StoredConfig(self._database, self.user, "org", for_people=self._for_people).layer()
        if self.workspace:  # each has its own id and name, whatever the org says
            org.values.pop("workspace", None)
        return [org]

    def check(self, document: Document, *, keep_overruled: bool = False, may_fetch: bool = True) -> None:
        self.require_writable()
        layer = checked_layer(self.scope, document, self.scope, self.workspace)
        before = layer_of(self.scope, {}) if self.fault() else self.layer()
        refuse_new_mistakes(before.values, layer.values, self.scope)
        if self._catalog_check:
            self._catalog_check(before, layer, may_fetch=may_fetch)

        def replace(old: Document) -> None:
            old.clear()
            old.update(document)

        if not keep_overruled:
            edited(self.layers_above(), self.scope, {} if self.fault() else self.current().document, replace)

    def save(self, document: Document, expected: int, note: str, *, keep_overruled: bool = False) -> Revision:
        self.check(document, keep_overruled=keep_overruled)
        return self._append(document, expected, note)

    def restore(self, number: int, expected: int) -> Revision:
        """Save an old revision again. Mistaken limits pass, or a deleted workspace with one could never be mended."""
        old = self.revision(number)
        self.require_writable()
        checked_layer(self.scope, old.document, self.scope, self.workspace)
        return self._append(old.document, expected, f"Restored revision {number}")

    def delete(self, expected: int) -> Revision:
        """Delete a workspace, or empty the org's or a user's document. The history stays."""
        self.require_writable()
        self.existing()
        return self._append(None if self.workspace else new_document(), expected, "Deleted")

    def members(self) -> list[str]:
        query = "SELECT name FROM members JOIN users ON id = user WHERE workspace = ? ORDER BY name"
        return [name for (name,) in self._database.run(query, self.workspace)]

    def set_member(self, user: User, member: bool) -> None:
        self.existing()
        if member:
            self._database.run("INSERT OR IGNORE INTO members VALUES (?, ?)", self.workspace, user.id)
        else:
            self._database.run("DELETE FROM members WHERE workspace = ? AND user = ?", self.workspace, user.id)

    def _append(self, document: Document | None, expected: int, note: str) -> Revision:
        text = None if document is None else json.dumps(document, ensure_ascii=False, separators=(",", ":"))
        with self._database.transaction():
            self._require_membership()
            current = self.current()
            if current.number != expected:
                raise HttpFailure(412, f"this has changed and is now at revision {current.number}; load it again")
            if current.text and same(current.document, document):
                return current
            row = (expected + 1, self.user.name, note, time.time(), text)
            self._database.run("INSERT INTO revisions VALUES (?, ?, ?, ?, ?, ?, ?)", *self._key, *row)
            if self.workspace and not expected:
                self.set_member(self.user, True)
        return Revision(*row)

    def require_writable(self) -> None:
        if not self.writable:
            raise HttpFailure(403, "only an admin can change the org's config")

    def _require_membership(self) -> None:
        if not self.workspace or self.user.admin:
            return
        query = "SELECT 1 FROM members WHERE workspace = ? AND user = ?"
        if not self._database.run(query, self.workspace, self.user.id) and self.current().number:
            raise HttpFailure(403, f"you are not a member of {self.workspace!r}; ask a member or an admin to add you")


@dataclass(frozen=True)
class Workspace:
    id: str
    name: str
    revision: int
    deleted: bool


def workspaces_of(database: Database, user: User) -> list[Workspace]:
    """The workspaces that the user is a member of. An admin has them all."""
    query = """
        SELECT owner, coalesce(json_extract(document, '$.workspace.name'), json_extract(document, '$.workspaceName')),
            number, document IS NULL
        FROM revisions JOIN (
            SELECT owner, max(number) AS number FROM revisions
            WHERE scope = 'workspace' AND (? OR owner IN (SELECT workspace FROM members WHERE user = ?)) GROUP BY owner
        ) USING (owner, number) WHERE scope = 'workspace' ORDER BY owner
    """
    rows = database.run(query, user.admin, user.id)
    return [Workspace(key, name or key, number, bool(deleted)) for key, name, number, deleted in rows]
