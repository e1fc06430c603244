"""Making a worktree ready. Each part is skipped once done, so running it again is how a failure is retried."""

import subprocess
import time
from pathlib import Path

from policies.errors import Failure
from supervisor.base.terminal import say
from supervisor.dispatch.claims import in_turn
from supervisor.dispatch.git import environment_in, git
from supervisor.dispatch.repository import Worktree, WorktreeRecord, linked_worktrees
from supervisor.dispatch.seeding import seed
from supervisor.dispatch.worktree_plan import WorktreePlan
from supervisor.storage.atomic import replace_entry
from supervisor.storage.recorder import Recorder


def prepare(world: Recorder, plan: WorktreePlan, prompt_file: Path | None = None, prompt: bytes = b"") -> None:
    """Add, seed and set up the worktree, and write the prompt. The caller holds `claims.claimed(plan.path)`."""
    worktree = linked_worktrees(world, plan.repository).get(plan.path) or _add(world, plan)
    record = worktree.record(world)
    if record is None or worktree.gitdir != plan.gitdir:
        raise Failure(f"the worktrees changed while {plan.path} was being made; run the command again")
    # What was seeded once and then deleted stays deleted, unless the worktree never got ready.
    if record.setup != "done":
        record = record.model_copy(update={"seeded": record.seeded | seed(world, plan)})
        worktree.save_record(record)
    if plan.setup is not None:
        _set_up(world, worktree, record, plan.setup)
    if prompt_file:
        replace_entry(prompt_file, prompt, 0o600)


def _add(world: Recorder, plan: WorktreePlan) -> Worktree:
    root, heads = plan.repository.root, f"refs/heads/{plan.branch}"
    look_up = ("rev-parse", "--verify", "--quiet")
    # Git reads every worktree's files as it adds one, and fails on those that are half written.
    with in_turn(plan.repository.lock_directory):
        is_new = git(world, root, *look_up, heads, may_say_no=True) is None
        start = git(world, root, *look_up, "--end-of-options", f"{plan.base}^{{commit}}", may_say_no=True)
        if start is None:
            raise Failure(f"{plan.base!r} is not a commit in {root}; make a first commit, or correct --base")
        if not is_new and plan.base != "HEAD":
            raise Failure(f"the branch {plan.branch} exists already; drop --base to go on with it")
        base = git(world, root, *look_up, "--symbolic-full-name", "--end-of-options", plan.base, may_say_no=True)
        base = base if base and base.startswith("refs/") else start
        record = WorktreeRecord(name=plan.name, branch=plan.branch, made_branch=is_new, base=base)
        try:
            source = ("-b", plan.branch, plan.path, start) if is_new else (plan.path, plan.branch)
            _check_out(world, plan, source)
        finally:
            # A failed post-checkout hook leaves the worktree there, and it is still ours.
            if worktree := linked_worktrees(world, plan.repository).get(plan.path):
                worktree.save_record(record)
            elif is_new and git(world, root, *look_up, heads, may_say_no=True) == start:
                git(world, root, "branch", "--quiet", "--delete", "--force", "--", plan.branch)
    if worktree is None:
        raise Failure(f"git did not register {plan.path}; see `git worktree list`")
    # Absent where reflogs are off, and a harness's sandbox cannot open a directory that is not there.
    (plan.repository.common / "logs").mkdir(exist_ok=True)
    if not is_new:
        say(f"going on with the existing branch {plan.branch}")
    return worktree


def _check_out(world: Recorder, plan: WorktreePlan, source: tuple[str | Path, ...]) -> None:
    """git-crypt looks for its keys in the worktree's own git directory, so they have to be there before the files."""
    root, has_keys = plan.repository.root, (plan.repository.common / "git-crypt").is_dir()
    git(world, root, "worktree", "add", "--quiet", *["--no-checkout"] * has_keys, *source)
    if has_keys:
        try:
            (plan.gitdir / "git-crypt").symlink_to("../../git-crypt")
            git(world, plan.path, "checkout", "--quiet", "--force", "--no-recurse-submodules")
        except (Failure, OSError):
            git(world, root, "worktree", "remove", "--force", plan.path)
            raise


def _set_up(world: Recorder, worktree: Worktree, record: WorktreeRecord, steps: tuple[tuple[str, str], ...]) -> None:
    commands = tuple(run for run, _ in steps)
    for number, (run, description) in enumerate(steps, 1):
        if record.ran[:number] == commands[:number]:
            continue
        say(f"set-up {number}/{len(steps)}: {description}")
        began = time.monotonic()
        # Its output goes to stderr, so that ours can be read by a program.
        env = environment_in(world, worktree.path)
        code = subprocess.call(["/bin/sh", "-c", run], cwd=worktree.path, env=env, stdin=subprocess.DEVNULL, stdout=2)
        if code:
            worktree.save_record(record.model_copy(update={"setup": "failed"}))
            raise Failure(
                f"set-up {number}/{len(steps)} failed with status {code} in {worktree.path}; "
                "fix it and run the same command again, which goes on from that step"
            )
        say(f"set-up {number}/{len(steps)} took {time.monotonic() - began:.1f} s")
        record = record.model_copy(update={"ran": commands[:number], "setup": "pending"})
        worktree.save_record(record)
    worktree.save_record(record.model_copy(update={"setup": "done"}))
