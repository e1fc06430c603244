"""One task's way from its attempts to a moved branch."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from policies.errors import Failure, cause_of
from supervisor.base.terminal import say
from supervisor.dispatch import control
from supervisor.dispatch.removal import remove
from supervisor.dispatch.repository import Repository
from supervisor.landing.base import Base, advance, base_now, commit_of, require_free, some
from supervisor.landing.candidates import Candidate, base_of, measure, require_ended
from supervisor.landing.guard import Guard, guard_for
from supervisor.landing.trial import changed_paths, try_out
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.invocation import Invocation

_MAX_TRIALS = 3


class LandingOptions(NamedTuple):
    into: str | None
    gate_seat: "Invocation | None"
    """The role and flags with which the gate runs. None runs no gate."""
    only_commits: bool


class Landing:
    """The caller holds `trial.only_landing`."""

    def __init__(
        self, world: Recorder, repository: Repository, contest: Sequence[Candidate], options: LandingOptions
    ) -> None:
        self._world, self._repository, self._options = world, repository, options
        self.contest = contest
        self.base: Base = base_now(world, repository, options.into or base_of(contest))
        self._guard = self._new_guard()

    def _new_guard(self) -> Guard:
        return guard_for(self._world, self._repository, [self.base.checkout] if self.base.checkout else [])

    def try_all(self, picked: Candidate | None) -> None:
        """A gate may take long, so once an attempt is picked the others are only measured."""
        require_ended(self.contest)
        require_free(self._guard.world, self._repository, self.base)
        for each in self.contest:
            if picked is None or picked is each:
                self._try(each, is_picked=picked is each)
            else:
                self._measure(each)

    def _measure(self, each: Candidate) -> None:
        measure(self._guard.world, self._repository, self.base, each, only_commits=self._options.only_commits)

    def _try(self, each: Candidate, *, is_picked: bool) -> None:
        self._measure(each)
        if each.verdict is None:
            seat = self._options.gate_seat
            try_out(self._world, self._guard, self._repository, self.base, each, seat, is_picked=is_picked)

    def land(self, winner: Candidate, is_accepted: Callable[[Candidate], bool]) -> None:
        """Move the base to the very commit that was tested. If the base has moved meanwhile, test again first."""
        world, repository, accepted = self._guard.world, self._repository, None
        for _ in range(_MAX_TRIALS):
            if not winner.can_land or (winner.runs_later != accepted and not is_accepted(winner)):
                return None
            accepted = winner.runs_later
            require_ended(self.contest)
            now = base_now(world, repository, self.base.branch)
            if now == self.base and commit_of(world, repository, winner.record.branch) == winner.tip:
                return self._advance(winner)
            say(f"{self.base.branch} or {winner.record.branch} has moved meanwhile, so it is tried again")
            self.base = now
            self._try(winner, is_picked=True)
        raise Failure(f"nothing was changed, as {self.base.branch} keeps moving; land again when it is quiet")

    def _advance(self, winner: Candidate) -> None:
        changed = changed_paths(self._guard.world, self._repository, self.base.commit, winner.merge)
        require_free(self._guard.world, self._repository, self.base, changed)
        advance(self._guard.world, self._repository, self.base, winner.merge, f"acompose land {winner.record.branch}")
        winner.fate = "landed"
        self._guard = self._new_guard()  # git's config may include a file that has just landed
        if self.base.checkout and (raw := sorted({*self._guard.unfiltered(self.base.checkout)} & {*changed})):
            say(f"warning: your git filters were not run on {some(raw)}; to run them, delete and git restore those")

    def clean_up(self) -> list[str]:
        """Remove every attempt's worktree and branch, each after a checkpoint. Returns a line for each."""
        lines = []
        for each in self.contest:
            try:
                lines.append(remove(self._guard.world, each.name, force=True))
                each.fate = "landed" if each.fate == "landed" else "discarded"
            except (Failure, OSError) as error:
                say(f"warning: {each.name} was not removed: {cause_of(error)}")
        return lines

    def send_back(self, each: Candidate) -> None:
        """Tell a child why its work cannot land, in its own conversation."""
        if each.child is None:
            raise Failure(f"no child worked in {each.name}, so there is none to send it back to")
        merge = f"Run `git merge {self.base.commit}` to get {self.base.branch} as it is now"
        task = {
            "conflict": f"{merge}, resolve the conflicts, run the tests and commit.",
            "failed": f"{merge}, fix what fails and commit. The end of the gate's output:\n\n{each.output}",
            "uncommitted": "Commit what belongs to the task, and remove the rest.",
        }.get(each.verdict or "", "Finish the task, and commit your work.")
        text = f"Your branch cannot be merged yet: it {each.problem}. {task}"
        control.send(self._world, each.child, text.replace("\0", "").encode(errors="replace"))
        each.fate = "sent-back"
