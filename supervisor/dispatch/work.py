"""The worktrees that we made, and what work each holds."""

from typing import NamedTuple

from policies.errors import BadInput
from supervisor.base.terminal import say
from supervisor.config.files import resolved_config
from supervisor.dispatch.git import shared_git, status, unwatched_edits
from supervisor.dispatch.repository import Repository, Worktree, WorktreeRecord, linked_worktrees
from supervisor.dispatch.seeding import fingerprint
from supervisor.storage.recorder import Recorder


class Work(NamedTuple):
    uncommitted: list[str]
    unmerged: int
    """Commits on its branch or at its HEAD."""
    seeds: list[str]
    """Files of ours, unchanged, that git would take for work."""


def our_worktrees(world: Recorder, repository: Repository) -> list[tuple[Worktree, WorktreeRecord]]:
    ours = []
    for worktree in linked_worktrees(world, repository).values():
        try:
            if record := worktree.record(world):
                ours.append((worktree, record))
        except BadInput as error:
            say(f"warning: {error}")
    return ours


def work_in(world: Recorder, repository: Repository, worktree: Worktree, record: WorktreeRecord) -> Work:
    if worktree.is_intact(world, repository):
        changes = [*status(world, worktree.path), *((" M", path) for path in unwatched_edits(world, worktree.path))]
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


def _bases(world: Recorder, repository: Repository, record: WorktreeRecord) -> list[str]:
    """Where work counts as merged. A detached HEAD does not: somebody may only be looking at the work."""
    configured = resolved_config(world).data.get("vcs", {}).get("pullRequest", {}).get("base")
    main = shared_git(world, repository, "symbolic-ref", "--quiet", "HEAD", may_say_no=True)
    local = [record.base, main, configured and f"refs/heads/{configured}"]
    refs = [ref for ref in local if ref and not ref.startswith("-") and ref != f"refs/heads/{record.branch}"]
    remote = [ref.replace("refs/heads/", "refs/remotes/origin/", 1) for ref in refs]
    return [*refs, *remote, "refs/remotes/origin/HEAD"]


def count_commits(world: Recorder, repository: Repository, tips: list[str], without: list[str]) -> int:
    revisions = [*tips, "--not", *without, "--"]
    return int(shared_git(world, repository, "rev-list", "--count", "--ignore-missing", *revisions) or 0)
