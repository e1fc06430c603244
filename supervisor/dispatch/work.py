"""The worktrees that we made, and what work each holds."""

from dataclasses import dataclass

from policies.errors import BadInput
from supervisor.config.files import resolved_config
from supervisor.dispatch.git import git, status
from supervisor.dispatch.repository import Record, Repository, Worktree, linked_worktrees, main_branch
from supervisor.dispatch.seeding import fingerprint
from supervisor.handoff.terminal import say
from supervisor.storage.recorder import Recorder


@dataclass(frozen=True)
class Work:
    uncommitted: list[str]
    unmerged: int
    """Commits on its branch or at its HEAD."""
    seeds: list[str]
    """Files of ours, unchanged, that git would take for work."""


def our_worktrees(world: Recorder, repository: Repository) -> list[tuple[Worktree, Record]]:
    ours = []
    for worktree in linked_worktrees(world, repository).values():
        try:
            if record := worktree.record(world):
                ours.append((worktree, record))
        except BadInput as error:
            say(f"warning: {error}")
    return ours


def work_in(world: Recorder, repository: Repository, worktree: Worktree, record: Record) -> Work:
    if worktree.is_intact(world, repository):
        changes = status(world, worktree.path)
    else:
        # Git cannot be asked, so whatever is there counts as work.
        changes = [("??", name) for name in world.entries(worktree.path)]
    now = {path: fingerprint(worktree.path / path) for path in record.seeded}
    # An edited .env is work too, though git ignores it. A link that set-up replaced with a directory is not.
    edited = [path for path, was in record.seeded.items() if now[path] not in ("", was)]
    seeds = {path for state, path in changes if state == "??" and now.get(path) == record.seeded.get(path, False)}
    uncommitted = sorted({*edited, *(path for _, path in changes)} - seeds)
    tips = [f"worktrees/{worktree.gitdir.name}/HEAD", f"refs/heads/{record.branch}"]
    return Work(uncommitted, count_commits(world, repository, tips, _bases(world, repository, record)), sorted(seeds))


def _bases(world: Recorder, repository: Repository, record: Record) -> list[str]:
    """Where work counts as merged. A detached HEAD does not: somebody may only be looking at the work."""
    configured = resolved_config(world).data.get("vcs", {}).get("pullRequest", {}).get("base")
    local = [record.base, main_branch(world, repository), configured and f"refs/heads/{configured}"]
    refs = [ref for ref in local if ref and not ref.startswith("-") and ref != f"refs/heads/{record.branch}"]
    remote = [ref.replace("refs/heads/", "refs/remotes/origin/", 1) for ref in refs]
    return [*refs, *remote, "refs/remotes/origin/HEAD"]


def count_commits(world: Recorder, repository: Repository, tips: list[str], without: list[str]) -> int:
    revisions = [*tips, "--not", *without, "--"]
    return int(git(world, repository.source, "rev-list", "--count", "--ignore-missing", *revisions) or 0)
