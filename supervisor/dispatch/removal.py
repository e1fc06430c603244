"""The work that each of our worktrees holds, and removing one."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from policies.dispatch.worktrees import slug_of
from policies.errors import BadInput, Failure, cause_of, unknown
from supervisor.base.environment import KEEPER
from supervisor.base.terminal import say
from supervisor.checkpoints.selection import is_built_if_ignored
from supervisor.config.files import resolved_config
from supervisor.dispatch.claims import claimed, in_turn
from supervisor.dispatch.discarding import saved_first
from supervisor.dispatch.git import shared_git, status, unwatched_edits
from supervisor.dispatch.repository import Repository, Worktree, WorktreeRecord, linked_worktrees, repository_of
from supervisor.dispatch.seeding import fingerprint
from supervisor.sandbox.private_git.opening import catch_up
from supervisor.sandbox.private_git.places import GitPlaces
from supervisor.storage.recorder import Recorder


class Work(NamedTuple):
    uncommitted: list[str]
    unmerged: int
    """Commits on its branch or at its HEAD, and those that its child made elsewhere."""
    seeds: list[str]
    """Files of ours, unchanged, that git would take for work."""
    ignored: list[str]
    """What git ignores there, less seeds and what a build makes again."""
    has_submodules: bool


def our_worktrees(world: Recorder, repository: Repository) -> list[tuple[Worktree, WorktreeRecord]]:
    ours = []
    for worktree in linked_worktrees(world, repository).values():
        try:
            if record := worktree.record(world):
                ours.append((worktree, record))
        except BadInput as error:
            say(f"warning: {error}")
    return ours


def carry_commits_out(world: Recorder, worktree: Worktree) -> None:
    """Make sure that the repository has all that the worktree's child has committed, also if its keeper was killed."""
    if world.variable(KEEPER):  # a sandboxed seat can only see what the child's keeper has carried
        return
    try:
        catch_up(GitPlaces(str(worktree.path), str(worktree.gitdir)), world.env)
    except (Failure, OSError) as error:
        raise Failure(
            f"the child's last commits could not be carried out of {worktree.path} ({cause_of(error)}); its files "
            "are there to commit, and `acompose worktree remove --force` drops the rest"
        ) from None


def work_in(world: Recorder, repository: Repository, worktree: Worktree, record: WorktreeRecord) -> Work:
    carry_commits_out(world, worktree)
    return work_seen_in(world, repository, worktree, record)


def work_seen_in(world: Recorder, repository: Repository, worktree: Worktree, record: WorktreeRecord) -> Work:
    if worktree.is_intact(world, repository):
        changes = status(world, worktree.path, "--ignored=matching", gitdir=worktree.gitdir)
        changes += [(" M", path) for path in unwatched_edits(world, worktree.path, worktree.gitdir)]
    else:
        # Git cannot be asked, so whatever is there counts as work.
        changes = [("??", name) for name in world.entries(worktree.path)]
    now = {path: fingerprint(worktree.path / path) for path in record.seeded}
    # An edited .env is work too, though git ignores it. A link that set-up replaced with a directory is not.
    edited = [path for path, was in record.seeded.items() if now[path] not in ("", was)]
    seeds = {path for state, path in changes if state == "??" and now.get(path) == record.seeded.get(path, False)}
    uncommitted = sorted({*edited, *(path for state, path in changes if state != "!!")} - seeds)
    tips = [f"worktrees/{worktree.gitdir.name}/HEAD", f"refs/heads/{record.branch}", f"--glob={_kept_refs(worktree)}*"]
    unmerged = count_commits(world, repository, tips, _bases(world, repository, record))
    ignored = [
        path for state, path in changes if state == "!!" and _is_a_result(worktree.path / path, worktree, record)
    ]
    return Work(uncommitted, unmerged, sorted(seeds), ignored, bool(world.entries(worktree.gitdir / "modules")))


def _is_a_result(path: Path, worktree: Worktree, record: WorktreeRecord) -> bool:
    """Whether an ignored path is, or holds, something that neither seeding nor a build makes again."""
    if str(path.relative_to(worktree.path)) in record.seeded:
        return False
    if path.is_symlink() or not path.is_dir():
        return True
    return not is_built_if_ignored(str(path)) and any(_is_a_result(each, worktree, record) for each in path.iterdir())


def _kept_refs(worktree: Worktree) -> str:
    return GitPlaces(str(worktree.path), str(worktree.gitdir)).kept_refs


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


def remove(
    world: Recorder,
    name: str,
    *,
    keep_branch: bool = False,
    force: bool = False,
    keeps_copy: bool = True,
    confirm: Callable[[str], bool] = lambda _: True,
) -> str:
    """Remove a worktree, and the branch if we made it. Returns a line that says so.

    With `force` it goes whatever it holds. `confirm` is asked before ignored files go that no build makes again.
    """
    repository = repository_of(world)
    worktree, record = worktree_named(world, repository, name)
    was_there, kept = worktree.path.exists(), f"{worktree.path} was kept"
    with claimed(worktree.path):
        try:
            carry_commits_out(world, worktree)
        except Failure as error:
            if not force:
                raise
            say(f"warning: {error}")
        if was_there and not worktree.is_intact(world, repository):
            raise Failure(f"{kept}: it no longer points to this repository; look at it, then delete it yourself")
        work = work_seen_in(world, repository, worktree, record)
        if not force and (objection := _objection(world, repository, worktree, work, keep_branch)):
            raise Failure(f"{kept}: {objection}")
        if (
            not force
            and work.ignored
            and not confirm(f"Remove {worktree.path} with its ignored {_some(work.ignored)}?")
        ):
            raise Failure(f"{kept}; move its ignored files out first")
        holds_something = work.ignored or (force and (work.uncommitted or work.unmerged or work.has_submodules))
        is_saved = holds_something and keeps_copy
        with saved_first(world, repository, worktree) if is_saved else contextlib.nullcontext() as saved:
            unsaved = saved.left_out if saved else [*work.uncommitted, *work.ignored]
            if unsaved and not force:
                raise Failure(
                    f"{kept}: no checkpoint can hold its ignored {_some(unsaved)}; move that out, or pass --force"
                )
            with in_turn(repository.lock_directory):
                _remove_files(world, repository, worktree, record, work.seeds, force=force, was_there=was_there)
                line = f"Removed {worktree.path}{_remove_refs(world, repository, worktree, record, keep_branch)}"
    if saved:
        what = "its work" if force else f"its ignored {_some(work.ignored)}"
        line += f"; `acompose undo {saved.id}` brings it back with {what}"
    return line + (f"; no copy was kept of {_some(unsaved)}" if unsaved else "")


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + ", ..." * (len(names) > 3)


def _objection(
    world: Recorder, repository: Repository, worktree: Worktree, work: Work, keep_branch: bool
) -> str | None:
    if work.uncommitted:
        return f"it has uncommitted work ({_some(work.uncommitted)}); commit that first, or pass --force"
    if work.unmerged and not keep_branch:
        return f"it has {work.unmerged} unmerged commit(s); merge them, or pass --keep-branch or --force"
    if work.unmerged and count_commits(world, repository, [f"worktrees/{worktree.gitdir.name}/HEAD"], ["--branches"]):
        return "its HEAD has commits that are on no branch; put them on one first"
    if work.has_submodules:
        return "its submodules may hold work of their own; pass --force, which saves them in a checkpoint first"
    return None


def _remove_files(
    world: Recorder,
    repository: Repository,
    worktree: Worktree,
    record: WorktreeRecord,
    seeds: list[str],
    *,
    force: bool,
    was_there: bool,
) -> None:
    for path in seeds:
        os.unlink(worktree.path / path)
    if not was_there:
        worktree.path.rmdir()
    with contextlib.suppress(OSError):
        (worktree.gitdir / "modules").rmdir()  # git takes even an empty one for submodules
    # Should git refuse, the next `create` seeds it again.
    worktree.save_record(record.model_copy(update={"setup": "pending"}) if seeds else record)
    try:
        # Unless forced, git looks once more. It never removes a worktree that was locked.
        words = ("-c", "status.showUntrackedFiles=all", "worktree", "remove", *["--force"] * force)
        shared_git(world, repository, *words, worktree.path)
    except Failure:
        # In a sandbox git does all but remove the directory itself.
        if worktree.gitdir.exists() or world.entries(worktree.path):
            raise


def _remove_refs(
    world: Recorder, repository: Repository, worktree: Worktree, record: WorktreeRecord, keep_branch: bool
) -> str:
    """Returns the words for what became of the branch."""
    listing = (
        None
        if keep_branch
        else shared_git(world, repository, "for-each-ref", "--format=%(refname)", _kept_refs(worktree))
    )
    for name in listing.split("\n") if listing else ():
        shared_git(world, repository, "update-ref", "-d", name)
    if keep_branch or not record.made_branch:
        return f"; the branch {record.branch} stays"
    if shared_git(world, repository, "branch", "--list", "--", record.branch):
        shared_git(world, repository, "branch", "--delete", "--force", "--", record.branch)
    return " and its branch"


def worktree_named(world: Recorder, repository: Repository, name: str) -> tuple[Worktree, WorktreeRecord]:
    ours = our_worktrees(world, repository)
    by_name = {record.name: (each, record) for each, record in ours}
    by_slug = {slug_of(record.name): (each, record) for each, record in ours}
    by_path = {each.path: (each, record) for each, record in ours}
    found = by_name.get(name) or by_slug.get(name) or by_path.get(world.resolve(world.cwd / name))
    if found is None:
        raise BadInput(unknown("worktree", name, by_name))
    return found
