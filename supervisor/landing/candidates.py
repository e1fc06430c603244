"""The worktrees that `land` was asked about: what each holds, what it cost, and how its trial went."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from policies.errors import BadInput, Failure
from supervisor.base.record_lookup import read_record
from supervisor.dispatch import control
from supervisor.dispatch.child_files import Child
from supervisor.dispatch.claims import is_claimed
from supervisor.dispatch.git import shared_git
from supervisor.dispatch.removal import count_commits, our_worktrees, work_in, worktree_named
from supervisor.dispatch.repository import Repository, Worktree, WorktreeRecord, linked_worktrees
from supervisor.landing.base import HEADS, Base, commit_of, some
from supervisor.storage.recorder import Recorder

Verdict = Literal["passed", "untested", "failed", "conflict", "uncommitted", "empty"]


@dataclass
class Candidate:
    worktree: Worktree
    record: WorktreeRecord
    child: Child | None
    """None for a worktree that `worktree create` made."""
    state: str | None = None
    seconds: float | None = None
    dollars: float | None = None
    tip: str = ""
    commits: int = 0
    files: int = 0
    added: int = 0
    removed: int = 0
    verdict: Verdict | None = None
    problem: str = ""
    """Why it cannot land, as the rest of a sentence that starts with its name."""
    output: str = ""
    """The end of what a red gate printed."""
    log: Path | None = None
    merge: str = ""
    """The commit that was tried."""
    runs_later: dict[str, str] = field(default_factory=dict)
    """Each changed file that can make something run outside a sandbox, and why."""
    fate: Literal["landed", "discarded", "sent-back", "kept"] = "kept"

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def can_land(self) -> bool:
        return self.verdict in ("passed", "untested")


def contests_for(world: Recorder, repository: Repository, names: Sequence[str]) -> list[list[Candidate]]:
    """The named worktrees, with the attempts at one task together. A task's name means its latest attempts."""
    children = {child["worktree"]: child for child in control.children_of(world)}
    ours = {
        worktree.path: Candidate(worktree, record, _if_still_its(worktree, children.get(str(worktree.path))))
        for worktree, record in our_worktrees(world, repository)
    }
    contests: dict[str, dict[Path, Candidate]] = {}
    for name in names:
        dispatched = [each.child for each in ours.values() if each.child and each.child["group"] == name]
        newest = max(dispatched, key=lambda child: child["dispatched_ns"])["dispatch_id"] if dispatched else None
        attempts = [each for each in ours.values() if each.child and each.child["dispatch_id"] == newest]
        for each in attempts or [ours[worktree_named(world, repository, name)[0].path]]:
            contests.setdefault(task_of(each), {})[each.worktree.path] = each
    return [sorted(found.values(), key=_order_of_dispatch) for found in contests.values()]


def _order_of_dispatch(candidate: Candidate) -> int:
    return candidate.child["dispatched_ns"] if candidate.child else 0


def _if_still_its(worktree: Worktree, child: Child | None) -> Child | None:
    """A worktree of the same name may have been made since the child's was removed."""
    try:
        return child if child and child["dispatched_ns"] > (worktree.gitdir / "commondir").lstat().st_mtime_ns else None
    except FileNotFoundError:  # one damaged worktree must not keep the others from landing
        return None


def lasting_checkout(world: Recorder, repository: Repository, leaving: Sequence[Candidate]) -> Path:
    """Where `land` works. It may have been started in a child's worktree, which has the child's config and will go."""
    going = {each.worktree.path for each in leaving}
    places = (repository.source, *linked_worktrees(world, repository))
    return next((path for path in places if path not in going and path.is_dir()), repository.source)


def task_of(candidate: Candidate) -> str:
    return candidate.child["group"] if candidate.child else candidate.name


def base_of(contest: Sequence[Candidate]) -> str:
    """The local branch from which they all started, or the one of the same name for a remote's."""
    refs = {each.record.base for each in contest}
    branches = {ref.split("/", 3)[3] if ref.startswith("refs/remotes/") else ref.removeprefix(HEADS) for ref in refs}
    if len(branches) > 1 or not all(ref.startswith((HEADS, "refs/remotes/")) for ref in refs):
        raise BadInput(f"{task_of(contest[0])} did not start from one branch; say where it lands with --into BRANCH")
    return branches.pop()


def require_ended(contest: Sequence[Candidate]) -> None:
    if running := [each.name for each in contest if is_claimed(each.worktree.path)]:
        verb = "has" if len(running) == 1 else "have"
        raise Failure(f"nothing was changed, as {some(running)} {verb} not ended; use acompose wait, or acompose stop")


def measure(world: Recorder, repository: Repository, base: Base, each: Candidate, *, only_commits: bool) -> None:
    """Fill in its figures, and the verdict if it needs no trial."""
    if each.record.branch == base.branch:
        raise BadInput(f"{each.name} is on {base.branch} itself; say where it lands with --into BRANCH")
    uncommitted = work_in(world, repository, each.worktree, each.record).uncommitted
    each.tip = commit_of(world, repository, each.record.branch) or base.commit
    each.commits = count_commits(world, repository, [each.tip], [base.commit])
    fork = shared_git(world, repository, "merge-base", base.commit, each.tip, may_say_no=True)
    listing = fork and shared_git(world, repository, "diff-tree", "-r", "--numstat", "--find-renames", fork, each.tip)
    counts = [line.split("\t")[:2] for line in (listing or "").split("\n") if line]
    each.files = len(counts)
    each.added, each.removed = (sum(int(pair[side]) for pair in counts if pair[side] != "-") for side in (0, 1))
    each.verdict, each.problem, each.output, each.log = None, "", "", None
    if uncommitted and not only_commits:
        each.verdict, each.problem = "uncommitted", f"has uncommitted work ({some(uncommitted)})"
    elif not each.commits:
        each.verdict, each.problem = "empty", f"has no commit that {base.branch} lacks"
    elif not fork:
        each.verdict, each.problem = "conflict", f"shares no history with {base.branch}"
    _add_up_turns(world, each)


def _add_up_turns(world: Recorder, each: Candidate) -> None:
    launch_ids = each.child["launch_ids"] if each.child else []
    if turns := [record for launch_id in launch_ids if (record := read_record(str(world.state), launch_id))]:
        each.state = turns[-1]["state"]
        each.seconds = round(sum((turn["ended"] or turn["began"]) - turn["began"] for turn in turns), 1)
        costs = [turn["dollars"] for turn in turns if turn["tokens"] or turn["dollars"] is not None]
        each.dollars = sum(filter(None, costs)) if costs and None not in costs else None
