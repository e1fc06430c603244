"""Runs the planner's steps concurrently, each under a timeout, and gives each failure its class."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import trio

from policies.errors import BadInput, Failure, cause_of
from policies.steps import STEPS, Step, classes
from supervisor.launch.draft import Draft

DEFAULT_TIMEOUT_SECONDS = 30.0

Action = Callable[[Draft], bool | None]
"""A step's work. It returns False if it had nothing to do."""


class Refusal(Failure):
    """A failure that no launch can go on from, whatever the class of the step that met it."""


@dataclass(frozen=True)
class Result:
    outcome: Literal["ok", "skipped", "warned", "refused", "cancelled", "pending"]
    reason: str = ""
    milliseconds: float = 0


def run_steps(draft: Draft, actions: Mapping[str, Action], failed: Mapping[str, str]) -> None:
    """Fill `draft.results`. `failed` holds the steps that the hand-off has already seen fail."""
    for step in STEPS:
        draft.results[step.name] = Result("warned", failed[step.name]) if step.name in failed else Result("pending")
    trio.run(_Runner(draft, actions).run)


class _Runner:
    def __init__(self, draft: Draft, actions: Mapping[str, Action]) -> None:
        self.draft = draft
        self.actions = actions
        self.timeout = _timeout(draft)
        self.steps = [step for step in STEPS if step.phase == "planner"]

    async def run(self) -> None:
        self.done = {step.name: trio.Event() for step in self.steps}
        self.scopes = {step.name: trio.CancelScope() for step in self.steps}
        async with trio.open_nursery() as nursery:
            for step in self.steps:
                nursery.start_soon(self._supervise, step)

    async def _supervise(self, step: Step) -> None:
        results = self.draft.results
        result = Result("cancelled")
        with self.scopes[step.name]:
            for name in step.after:
                await self.done[name].wait()
            if not any(results[name].outcome in ("refused", "cancelled") for name in step.after):
                result = await self._attempt(step) if step.name in self.actions else Result("skipped")
        results[step.name] = result
        if result.outcome == "refused":
            # An earlier refuse step still finishes, so that timing never decides which refusal is reported.
            for other in self.steps:
                if other.step_class == "warn" or STEPS.index(other) > STEPS.index(step):
                    self.scopes[other.name].cancel()
        self.done[step.name].set()

    async def _attempt(self, step: Step) -> Result:
        began = time.perf_counter()
        error: Exception = Failure(f"no result after {self.timeout:g} s; look for a held lock or a stalled disk")
        with trio.move_on_after(self.timeout):
            try:
                acted = await trio.to_thread.run_sync(self.actions[step.name], self.draft, abandon_on_cancel=True)
                return Result("skipped" if acted is False else "ok", "", (time.perf_counter() - began) * 1000)
            except Exception as raised:  # even a bug in a step must fail by that step's class
                error = raised
        if not isinstance(error, BadInput):
            self.draft.world.distrust()
        refuses = isinstance(error, Refusal) or classes(self.draft.policy.rules.steps)[step.name] == "refuse"
        return Result("refused" if refuses else "warned", cause_of(error), (time.perf_counter() - began) * 1000)


def _timeout(draft: Draft) -> float:
    # A plan that was made in time is true under any timeout.
    text = draft.world.unrecorded().variable("AGENT_COMPOSE_STEP_TIMEOUT")
    if not text:
        return DEFAULT_TIMEOUT_SECONDS
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise Failure(f"AGENT_COMPOSE_STEP_TIMEOUT is {text!r}; set it to a number of seconds above 0")
    return float(text)
