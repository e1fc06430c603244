"""Runs steps concurrently in one trio nursery: dependencies, timeouts, classes and cancellation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar, cast

import trio

from policies.errors import BadInput, Failure, cause_of
from policies.steps import POLICY, Step, StepClass, all_before, class_of
from supervisor.planner.results import Outcome, Refusal, Result

T = TypeVar("T")
_MAX_REASON = 2000


class Output(NamedTuple, Generic[T]):
    """Stands for a step's value until that step has ended."""

    step: str
    otherwise: T
    """The value if the step fails or does not run."""


class Inputs:
    """What one step may know: the values and outcomes of the steps that the table puts before it."""

    def __init__(self, values: Mapping[str, object], outcomes: Mapping[str, Outcome]) -> None:
        self._values = values
        self.outcomes = outcomes

    def __getitem__(self, output: Output[T]) -> T:
        if output.step not in self.outcomes:
            raise LookupError(f"the table does not put {output.step} before this step")
        return cast(T, self._values.get(output.step, output.otherwise))


class Supervisor:
    def __init__(self, table: Sequence[Step], timeout: float, on_end: Callable[[str, Outcome, Exception | None], None]):
        """`on_end` hears of each step that ran, with the error if it failed."""
        self._table = {step.name: step for step in table}
        self.timeout = timeout
        self.on_end = on_end
        self._work: dict[str, Callable[[Inputs], Result[Any]]] = {}
        self._values: dict[str, object] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._classes: Mapping[str, str] = {}
        self._ended = {name: trio.Event() for name in self._table}
        self._scopes = {name: trio.CancelScope() for name in self._table}

    def add(self, name: str, work: Callable[[Inputs], Result[T]], otherwise: T, *, when: bool = True) -> Output[T]:
        """Give a step its work, which runs in a thread. A step with none is skipped."""
        if when:
            self._work[self._table[name].name] = work
        return Output(name, otherwise)

    async def run(self) -> Inputs:
        """Returns every step's value and outcome."""
        async with trio.open_nursery() as nursery:
            for step in self._table.values():
                nursery.start_soon(self._supervise, step)
        return self._inputs(set(self._table))

    def _inputs(self, names: set[str]) -> Inputs:
        return Inputs(dict(self._values), {name: self._outcomes[name] for name in self._table if name in names})

    async def _supervise(self, step: Step) -> None:
        outcome = Outcome("cancelled")
        before = all_before(step.name, self._table)
        with self._scopes[step.name]:
            for name in before:
                await self._ended[name].wait()
            if not any(self._outcomes[name].status in ("refused", "cancelled") for name in before):
                outcome = await self._attempt(step, before) if step.name in self._work else Outcome("skipped")
        self._outcomes[step.name] = outcome
        if outcome.status == "refused":
            self._cancel_after(step)
        self._ended[step.name].set()

    def _cancel_after(self, refused: Step) -> None:
        """An earlier refuse step still finishes, so that timing never decides which refusal is reported."""
        names = list(self._table)
        for name, other in self._table.items():
            if other.step_class == "warn" or names.index(name) > names.index(refused.name):
                self._scopes[name].cancel()

    async def _attempt(self, step: Step, before: set[str]) -> Outcome:
        began = trio.current_time()
        result: Result[Any] | None = None
        error: Exception | None
        try:
            # A thread cannot be stopped. One that is abandoned has no way to deliver its result.
            with trio.fail_after(self.timeout):
                work = self._work[step.name]
                result = await trio.to_thread.run_sync(work, self._inputs(before), abandon_on_cancel=True)
            error = result.failure
        except trio.TooSlowError:
            error = Failure(f"no result after {self.timeout:g} s; look for a held lock or a stalled disk")
        except Exception as raised:  # even a bug in a step must fail by that step's class
            error = raised
        outcome = Outcome("ok", milliseconds=(trio.current_time() - began) * 1000)
        if result:
            self._values[step.name] = result.value
            self._classes = result.classes or self._classes
            status: Any = "skipped" if result.skipped else "ok"
            outcome = outcome._replace(status=status, notices=result.notices, warnings=result.warnings)
        if error:
            refuses = isinstance(error, Refusal) or await self._class_of(step) == "refuse"
            reason = cause_of(error)[:_MAX_REASON].replace("\0", " ").encode(errors="backslashreplace").decode()
            repeatable = isinstance(error, BadInput)
            outcome = outcome._replace(status="refused" if refuses else "warned", reason=reason, repeatable=repeatable)
        self.on_end(step.name, outcome, error)
        return outcome

    async def _class_of(self, step: Step) -> StepClass:
        """Policy may raise a warn step to refuse, so one that fails early waits to hear."""
        if step.step_class == "warn":
            await self._ended[POLICY].wait()
        return class_of(step, self._classes)
