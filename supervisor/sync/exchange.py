"""One pull or push. Each file changes whole or not at all, and nothing changes on an invalid answer."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from policies.config.layers import Document, Scope, layer_of, parse_document
from policies.config.merge import ConfigDifference, Side, differences, merged, same
from policies.errors import BadInput, Failure, cause_of
from policies.formats.documents import decode
from policies.formats.jsonc_edit import lost_comments, rewritten
from policies.world import World
from supervisor.config.files import config_files
from supervisor.config.org_file import membership_lock, set_aside
from supervisor.config.writes import edit_scope, file_lock
from supervisor.storage.atomic import make_private_directory, write_file
from supervisor.sync.client import Client, StaleRevision
from supervisor.sync.enrolment import enrol, fetch_packages
from supervisor.sync.protocol import LOCAL_ONLY, Pulled, Snapshot, check_workspace_id, checked_layer, workspace_id_in

PUSH_ATTEMPTS = 3


@dataclass
class SyncResult:
    scope: Scope
    path: Path
    pulled: list[ConfigDifference] = field(default_factory=list)
    pushed: list[ConfigDifference] = field(default_factory=list)
    unpushed: list[ConfigDifference] = field(default_factory=list)
    conflicts: list[ConfigDifference] = field(default_factory=list)
    lost_comments: list[str] = field(default_factory=list)
    """Those inside a value that the server removed."""
    note: str | None = None
    problem: str | None = None


@dataclass
class Exchange:
    world: World
    client: Client
    push: bool
    prefer: Side | None
    dry_run: bool

    def __post_init__(self) -> None:
        self._files = config_files(self.world)
        self._workspace, self._workspace_problem = None, self._files.of("workspace").problem
        # Whatever a checkout holds, the org's config must still come down.
        if (layer := self._files.of("workspace").layer) and (name := workspace_id_in(layer)):
            try:
                self._workspace = check_workspace_id(name)
            except BadInput as error:
                self._workspace_problem = f"{self._files.of('workspace').path}: {error}"
        self.answer = self._pull()

    def outcomes(self) -> Iterator[SyncResult]:
        of = self._files.of
        steps = (of("org"), self._take_org), (of("user"), self._reconcile), (of("workspace"), self._sync_workspace)
        for file, step in steps:
            if file.scope != "workspace" or file.present:
                outcome = SyncResult(file.scope, file.path)
                try:
                    step(outcome)
                except (Failure, OSError) as error:
                    outcome.problem = cause_of(error)
                yield outcome

    def _pull(self) -> Pulled:
        answer = self.client.pull(self._workspace)
        snapshots: dict[Scope, Snapshot | None] = {
            "org": answer.org,
            "user": answer.user,
            "workspace": answer.workspace,
        }
        for scope, snapshot in snapshots.items():
            if snapshot and snapshot.document is not None:
                source = f"the {scope} config from {self.client.login.server}"
                checked_layer(scope, snapshot.document, source, self._workspace if scope == "workspace" else None)
        return answer

    def _take_org(self, outcome: SyncResult) -> None:
        if self.dry_run:
            return self._write_org(outcome)
        places = None
        try:  # before the lock, which a launch may need
            places = fetch_packages(self.world, self.answer)
        except BadInput as error:  # the policy must come down all the same
            outcome.problem = f"the org's packages stay as they were: {error}"
        with membership_lock(self.world):
            self._write_org(outcome)
            if places is None and not outcome.note:
                outcome.note = "the policy is current, but the packages are not"
            return enrol(self.world, self.client.login.server, self.answer, places)

    def _write_org(self, outcome: SyncResult) -> None:
        path, org = outcome.path, self.answer.org
        if org.document is None:
            outcome.note = "the server has none yet"
            return
        data = self.world.read(path) or b""
        try:
            before, text = parse_document(decode(data, path), path), data.decode()
            layer_of("org", before)
        except BadInput:
            before, text = {}, ""
        outcome.pulled = list(differences(before, org.document))
        if self.dry_run:
            return
        if not text or not same(before, org.document):
            if data and not (text and same(before, self._base(outcome).document)):
                outcome.note = f"the file was not as last pulled; a copy is in {set_aside(self.world, data)}"
            _write(outcome, text, rewritten(text, org.document, path))
        self._keep_base(outcome, org)

    def _sync_workspace(self, outcome: SyncResult) -> None:
        if self._workspace_problem:
            raise BadInput(self._workspace_problem)
        if not self._workspace:
            outcome.note = "not linked; link it with agent-compose config set workspace.id ID"
            return
        if not (remote := self.answer.workspace):
            outcome.note = f"you are not a member of {self._workspace}; ask a member or an admin to add you"
        elif remote.revision and remote.document is None:
            history = f"{self.client.login.server}/workspaces/{self._workspace}/history"
            outcome.note = f"{self._workspace} was deleted on the server; restore it at {history}"
        else:
            self._reconcile(outcome)
            return
        if self.push:
            outcome.problem, outcome.note = outcome.note, None

    def _reconcile(self, outcome: SyncResult) -> None:
        # An empty edit runs the usual checks on the file. The real write bypasses `edit_scope`, which refuses values
        # that a lock overrules: without those, the next push would delete them for everyone.
        if not (self.dry_run and self._files.of("org").problem):  # a real pull has mended that by now
            edit_scope(self.world, outcome.scope, lambda _: None)
        with file_lock(self.world, outcome.path):
            for _ in range(PUSH_ATTEMPTS - 1):
                try:
                    return self._merge(outcome)
                except StaleRevision:
                    self.answer = self._pull()
            return self._merge(outcome)

    def _merge(self, outcome: SyncResult) -> None:
        scope, path = outcome.scope, outcome.path
        workspace = self._workspace if scope == "workspace" else None
        remote = (self.answer.workspace if workspace else self.answer.user) or Snapshot(revision=0, document=None)
        data = self.world.read(path) or b""
        whole = parse_document(decode(data, path), path)
        local = {key: value for key, value in whole.items() if key != LOCAL_ONLY}
        server = remote.document or {}
        # A file that is missing, or has only just been linked, has deleted nothing on purpose.
        is_new = _only_links(local) if workspace else not local
        common = {} if is_new else self._common(outcome, workspace, remote)
        result, conflicts = merged(common, local, server, self.prefer or "local")
        if conflicts and not self.prefer:
            outcome.conflicts = conflicts
            raise Failure(f"{path} conflicts with the server; edit it to agree, or add --prefer local or server")
        checked_layer(scope, result, f"{path}, merged with the server's", workspace)
        text = None if same(result, local) else rewritten(data.decode(), _with_index(result, whole), path)
        outgoing = list(differences(server, result))
        if self.push and outgoing and not self.dry_run:
            self.client.put(workspace, result, remote.revision)
            remote = Snapshot(revision=remote.revision + 1, document=result)
        outcome.pushed, outcome.unpushed = (outgoing, []) if self.push else ([], outgoing)
        if not self.dry_run:
            if text is not None:
                if (self.world.read(path) or b"") != data:
                    raise Failure(f"{path} was edited during the sync; run it again")
                _write(outcome, data.decode(), text)
            # Last, so that a kill leaves an older base, from which both sides' equal changes merge cleanly.
            self._keep_base(outcome, remote)
        outcome.pulled = list(differences(local, result))

    def _common(self, outcome: SyncResult, workspace: str | None, remote: Snapshot) -> Document:
        """The base to merge from, if the server's history still has it. A restored server reuses revision numbers."""
        base = self._base(outcome)
        if not (base.document and remote.document) or base.revision > remote.revision:
            return {}
        then = remote.document if base.revision == remote.revision else self.client.earlier(workspace, base.revision)
        return base.document if same(then, base.document) else {}

    def _folder(self) -> Path:
        return self.world.state / "sync"

    def _base_path(self, outcome: SyncResult) -> Path:
        key = [self.answer.account, str(outcome.path), self._workspace if outcome.scope == "workspace" else None]
        return self._folder() / f"{outcome.scope}-{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:24]}.json"

    def _base(self, outcome: SyncResult) -> Snapshot:
        """What the server held at the last sync. Without it a merge only adds, and any difference is a conflict."""
        try:
            return Snapshot.model_validate_json(self.world.read(self._base_path(outcome)) or b"")
        except ValueError:
            return Snapshot(revision=0, document=None)

    def _keep_base(self, outcome: SyncResult, snapshot: Snapshot) -> None:
        if snapshot != self._base(outcome):
            make_private_directory(self._folder())
            write_file(self._base_path(outcome), snapshot.model_dump_json(), 0o600)


def _write(outcome: SyncResult, before: str, after: str) -> None:
    write_file(outcome.path, after)
    outcome.lost_comments = lost_comments(before, after)


def _only_links(document: Document) -> bool:
    values = layer_of("workspace", document).values
    return values.keys() <= {"version", "workspace"} and values.get("workspace", {}).keys() <= {"id"}


def _with_index(document: Document, before: Document) -> Document:
    return {**document, LOCAL_ONLY: before[LOCAL_ONLY]} if LOCAL_ONLY in before else document
