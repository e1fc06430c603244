"""Trying one candidate: its merge with the base is made and tested in a scratch worktree, which is then removed."""

import contextlib
import os
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from policies.dispatch.worktrees import SCRATCH
from policies.runs_later import why_it_runs_later
from supervisor.base.locks import FOREVER, Lock
from supervisor.base.record_lookup import unsettled_records
from supervisor.base.system import remove_tree
from supervisor.base.terminal import say
from supervisor.config.files import FOLDER
from supervisor.dispatch.child_files import private_folder
from supervisor.dispatch.claims import claimed
from supervisor.dispatch.git import git, shared_git
from supervisor.dispatch.preparation import prepare
from supervisor.dispatch.removal import our_worktrees, remove
from supervisor.dispatch.repository import Repository
from supervisor.dispatch.seat_stop import stop_seat
from supervisor.dispatch.seeding import seed
from supervisor.dispatch.worktree_plan import Naming, WorktreePlan, plan_worktree
from supervisor.landing.base import Base, require_free, some
from supervisor.landing.candidates import Candidate
from supervisor.landing.gate import gate_commands, run_gate
from supervisor.landing.guard import Guard
from supervisor.storage.atomic import replace_entry
from supervisor.storage.recorder import Recorder
from supervisor.storage.state import name_for

if TYPE_CHECKING:
    from supervisor.base.invocation import Invocation

_SHOWN_LINES = 60
_PATHS_A_COMMAND = 20


@contextlib.contextmanager
def only_landing(world: Recorder, repository: Repository) -> Iterator[None]:
    """Wait for any other `land` in this repository."""
    path = private_folder(world.state) / f"landing-{name_for(str(repository.common))}"
    if not (lock := Lock(path, patience=0)).acquire():
        say("waiting for another land in this repository")
        (lock := Lock(path, patience=FOREVER)).acquire()
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        lock.release()


def try_out(
    world: Recorder,
    guard: Guard,
    repository: Repository,
    base: Base,
    each: Candidate,
    seat: "Invocation | None",
    *,
    is_picked: bool,
) -> None:
    """Give the candidate its verdict. With no `seat` for the gate, only the merge is tried."""
    with _scratch(guard.world, repository, base) as scratch:
        # Read before the merge, so that the child has no say in them.
        commands = gate_commands(world, base.checkout or scratch.path) if seat else []
        if conflicts := _merge(guard.world, scratch, base, each):
            each.verdict, each.problem = "conflict", f"conflicts with {base.branch} in {some(conflicts)}"
            return
        each.merge = git(guard.world, scratch.path, "rev-parse", "HEAD") or ""
        changed = changed_paths(guard.world, repository, base.commit, each.merge)
        if is_picked:  # better said before a long gate than after it
            require_free(guard.world, repository, base, changed)
        each.runs_later = {path: why for path in changed if (why := _why_it_runs_later(path))}
        if not (seat and commands):
            each.verdict = "untested"
            return
        _restore_config(guard.world, scratch, base)
        seed(guard.world, scratch)
        say(f"testing {each.name} merged into {base.branch}")
        commands = [*_refiltering(guard.unfiltered(scratch.path)), *commands]
        result = run_gate(world, scratch, commands, seat, f"The gate for {each.name}, merged into {base.branch}")
    each.verdict = "failed" if result.failure else "passed"
    if result.failure:
        each.problem = f"fails the gate when it is merged into {base.branch}: the gate {result.failure}"
        each.output = "\n".join(result.output.decode(errors="replace").splitlines()[-_SHOWN_LINES:])
        each.log = each.worktree.gitdir / "gate.log"
        replace_entry(each.log, result.output, 0o600)


def changed_paths(world: Recorder, repository: Repository, old: str, new: str) -> list[str]:
    listing = shared_git(world, repository, "diff-tree", "-r", "-z", "--name-only", old, new) or ""
    return list(filter(None, listing.split("\0")))


def _why_it_runs_later(path: str) -> str | None:
    """A link can take the place of the whole folder."""
    is_config = FOLDER in path.lower().split("/")
    return "the config, which names the gate" if is_config else why_it_runs_later(path)


@contextlib.contextmanager
def _scratch(world: Recorder, repository: Repository, base: Base) -> Iterator[WorktreePlan]:
    """A worktree at the base's commit, not yet seeded. The caller holds `only_landing`."""
    home = Recorder(world.env, base.checkout or repository.source)
    _remove_scratch(home, repository)  # a killed `land` leaves it, with the gate still running
    branch = f"{SCRATCH}-{os.urandom(3).hex()}"  # a kill can leave an earlier one without its worktree
    plan = plan_worktree(home, SCRATCH, Naming(branch=branch, base=base.commit, no_setup=True), is_scratch=True)
    try:
        with claimed(plan.path):
            prepare(home, plan._replace(include=(), links=(), setup=None))
            yield plan
    finally:
        _remove_scratch(home, repository)


def _remove_scratch(world: Recorder, repository: Repository) -> None:
    for worktree, record in our_worktrees(world, repository):
        if record.name == SCRATCH and SCRATCH in worktree.path.name and worktree.path.parent == repository.main.parent:
            for seat in unsettled_records(str(world.state)):
                if seat["workspace"] == str(worktree.path):
                    stop_seat(str(world.state), seat["launch_id"])
            remove_tree(worktree.path)  # first, since git must not run in what the gate has had
            remove(world, SCRATCH, force=True, keeps_copy=False)


def _merge(world: Recorder, scratch: WorktreePlan, base: Base, each: Candidate) -> list[str]:
    """Returns the paths that conflict."""
    wants_commit = git(world, scratch.path, "config", "merge.ff", may_say_no=True) in ("false", "no", "off", "0")
    message = f"Merge branch '{each.record.branch}' into {base.branch}"
    options = ("--no-ff" if wants_commit else "--ff", "--no-edit", "--quiet", "-m", message)
    if git(world, scratch.path, "merge", *options, each.tip, may_say_no=True) is not None:
        return []
    unmerged = (git(world, scratch.path, "ls-files", "-z", "--unmerged") or "").split("\0")
    return sorted({entry.partition("\t")[2] for entry in unmerged if entry}) or ["a way that git cannot merge"]


def _restore_config(world: Recorder, scratch: WorktreePlan, base: Base) -> None:
    """The gate's own launch reads the config. With the child's, it could be told to hide a test."""
    if git(world, scratch.path, "diff-tree", "--name-only", base.commit, "HEAD", "--", f":(icase){FOLDER}"):
        remove_tree(scratch.path / FOLDER)
        if git(world, scratch.path, "ls-tree", base.commit, "--", FOLDER):
            git(world, scratch.path, "checkout", "--quiet", base.commit, "--", FOLDER)


def _refiltering(paths: list[str]) -> Iterator[str]:
    """Commands that check files out again inside the sandbox, where your filters may run."""
    for start in range(0, len(paths), _PATHS_A_COMMAND):
        words = shlex.join(paths[start : start + _PATHS_A_COMMAND])
        yield f"rm -f -- {words} && git checkout-index --index -- {words}"
