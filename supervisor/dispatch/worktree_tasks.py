"""What is done to a worktree through `calls`, in whatever sandbox and environment the process was given."""

from pathlib import Path
from typing import Any

from supervisor.base import environment
from supervisor.base.terminal import say
from supervisor.dispatch import calls
from supervisor.dispatch.preparation import prepare
from supervisor.dispatch.repository import Repository
from supervisor.dispatch.worktree_plan import WorktreePlan
from supervisor.storage.recorder import Recorder


def call_to_prepare(plan: WorktreePlan, prompt_file: Path | None, prompt: bytes) -> "calls.Call":
    repository = {name: str(path) for name, path in plan.repository._asdict().items()}
    fields = plan._asdict() | {"repository": repository, "path": str(plan.path), "gitdir": str(plan.gitdir)}
    return calls.to(_prepare, fields=fields, prompt_file=str(prompt_file or ""), prompt=prompt)


def _prepare(fields: dict[str, Any], prompt_file: str, prompt: bytes) -> None:
    places: dict[str, Any] = {name: Path(path) for name, path in fields["repository"].items()}
    repository = Repository(**places | {"title": fields["repository"]["title"]})
    fields |= {"repository": repository, "path": Path(fields["path"]), "gitdir": Path(fields["gitdir"])}
    prepare(_world(), WorktreePlan(**fields), Path(prompt_file) if prompt_file else None, prompt)


def clean_up(name: str) -> None:
    from supervisor.dispatch.removal import remove  # every dispatch loads this module, and few remove anything

    say(remove(_world(), name))


def _world() -> Recorder:
    """A seat's home and caches stay switched: yours are read-only there."""
    return Recorder(environment.each_once(environment.caller_entries()), Path.cwd())
