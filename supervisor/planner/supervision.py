"""Says when each step runs and how it ended: dependencies, timeouts, classes and cancellation.

It has a process to itself so that trio is imported on one processor while the steps' libraries are on another,
which saves a fifth of a cold launch. `runner` is the other end of the line:

    runner:    TIMEOUT STEP...                      the steps that this launch has work for
    conductor: run STEP
    runner:    STEP OUTCOME REASON RAISED...        `failed` is an outcome still to be classed
    conductor: result STEP OUTCOME REASON MILLISECONDS
    conductor: end
"""

import time

import trio

from policies.steps import STEPS, Step, classes
from supervisor.handoff import channel

_STEPS = [step for step in STEPS if step.phase == "planner"]


def conduct(line: int) -> None:
    timeout, *with_work = channel.receive(line)
    trio.run(_Conductor(line, float(timeout), with_work).run)
    channel.send(line, "end")


class _Conductor:
    def __init__(self, line: int, timeout: float, with_work: list[str]) -> None:
        self.line = line
        self.timeout = timeout
        self.with_work = with_work
        self.classes = classes({})
        self.outcomes: dict[str, str] = {}
        self.done = {step.name: trio.Event() for step in _STEPS}
        self.replies = {step.name: trio.open_memory_channel[tuple[str, str]](1) for step in _STEPS}

    async def run(self) -> None:
        self.scopes = {step.name: trio.CancelScope() for step in _STEPS}
        async with trio.open_nursery() as listening:
            listening.start_soon(self._listen)
            async with trio.open_nursery() as steps:
                for step in _STEPS:
                    steps.start_soon(self._supervise, step)
            listening.cancel_scope.cancel()

    async def _listen(self) -> None:
        while True:
            await trio.lowlevel.wait_readable(self.line)
            name, outcome, reason, *raised = channel.receive(self.line)
            self.classes = classes(dict.fromkeys(raised, "refuse"))
            self.replies[name][0].send_nowait((outcome, reason))

    async def _supervise(self, step: Step) -> None:
        outcome, reason, seconds = "cancelled", "", 0.0
        with self.scopes[step.name]:
            for name in step.after:
                await self.done[name].wait()
            if not any(self.outcomes[name] in ("refused", "cancelled") for name in step.after):
                began = time.perf_counter()
                outcome, reason = await self._attempt(step) if step.name in self.with_work else ("skipped", "")
                seconds = time.perf_counter() - began
        self.outcomes[step.name] = outcome
        channel.send(self.line, "result", step.name, outcome, reason, str(seconds * 1000))
        if outcome == "refused":
            # An earlier refuse step still finishes, so that timing never decides which refusal is reported.
            for other in _STEPS:
                if other.step_class == "warn" or _STEPS.index(other) > _STEPS.index(step):
                    self.scopes[other.name].cancel()
        self.done[step.name].set()

    async def _attempt(self, step: Step) -> tuple[str, str]:
        channel.send(self.line, "run", step.name)
        outcome, reason = "failed", f"no result after {self.timeout:g} s; look for a held lock or a stalled disk"
        with trio.move_on_after(self.timeout):
            outcome, reason = await self.replies[step.name][1].receive()
        if outcome == "failed":
            outcome = "refused" if self.classes[step.name] == "refuse" else "warned"
        return outcome, reason
