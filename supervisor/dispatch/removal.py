"""Removing a worktree that holds no work."""

import os

from policies.dispatch.worktrees import slug_of
from policies.errors import BadInput, Failure, unknown
from supervisor.dispatch.claims import claimed, in_turn
from supervisor.dispatch.git import shared_git
from supervisor.dispatch.repository import Repository, Worktree, WorktreeRecord, repository_of
from supervisor.dispatch.work import count_commits, our_worktrees, work_in
from supervisor.storage.recorder import Recorder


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
