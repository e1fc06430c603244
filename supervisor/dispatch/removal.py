"""The work that each of our worktrees holds, and removing one that holds none."""

import os
from typing import NamedTuple

from policies.dispatch.worktrees import slug_of
from policies.errors import BadInput, Failure, unknown
from supervisor.base.terminal import say
from supervisor.config.files import resolved_config
from supervisor.dispatch.claims import claimed, in_turn
from supervisor.dispatch.git import shared_git, status, unwatched_edits
from supervisor.dispatch.repository import Repository, Worktree, WorktreeRecord, linked_worktrees, repository_of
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


def remove(world: Recorder, name: str, *, keep_branch: bool = False) -> str:
    """Remove a worktree, and the branch if we made it. Returns a line that says so."""
    repository = repository_of(world)
    worktree, record = _named(world, repository, name)
    was_there = worktree.path.exists()
    with claimed(worktree.path):
        work = work_in(world, repository, worktree, record)
        kept = f"{worktree.path} was kept"
        if was_there and not worktree.is_intact(world, repository):
            raise Failure(f"{kept}: it no longer points to this repository; look at it, then delete it yourself")
        if work.uncommitted:
            shown = ", ".join(work.uncommitted[:3]) + ", ..." * (len(work.uncommitted) > 3)
            raise Failure(f"{kept}: it has uncommitted work ({shown}); commit or discard that first")
        if work.unmerged and not keep_branch:
            raise Failure(f"{kept}: it has {work.unmerged} unmerged commit(s); merge them, or pass --keep-branch")
        head = [f"worktrees/{worktree.gitdir.name}/HEAD"]
        if work.unmerged and count_commits(world, repository, head, ["--branches"]):
            raise Failure(f"{kept}: its HEAD has commits that are on no branch; put them on one first")
        with in_turn(repository.lock_directory):
            for path in work.seeds:
                os.unlink(worktree.path / path)
            if not was_there:
                worktree.path.rmdir()
            # Should git refuse, the next `create` seeds it again.
            worktree.save_record(record.model_copy(update={"setup": "pending"}) if work.seeds else record)
            try:
                # Never --force: git looks once more, also at locks and submodules.
                shared_git(
                    world, repository, "-c", "status.showUntrackedFiles=all", "worktree", "remove", worktree.path
                )
            except Failure:
                # In a sandbox git does all but remove the directory itself.
                if worktree.gitdir.exists() or world.entries(worktree.path):
                    raise
            if keep_branch or not record.made_branch:
                return f"Removed {worktree.path}; the branch {record.branch} stays"
            if shared_git(world, repository, "branch", "--list", "--", record.branch):
                shared_git(world, repository, "branch", "--delete", "--force", "--", record.branch)
    return f"Removed {worktree.path} and its branch"


def _named(world: Recorder, repository: Repository, name: str) -> tuple[Worktree, WorktreeRecord]:
    ours = our_worktrees(world, repository)
    by_name = {record.name: (each, record) for each, record in ours}
    by_slug = {slug_of(record.name): (each, record) for each, record in ours}
    by_path = {each.path: (each, record) for each, record in ours}
    found = by_name.get(name) or by_slug.get(name) or by_path.get(world.resolve(world.cwd / name))
    if found is None:
        raise BadInput(unknown("worktree", name, by_name))
    return found
