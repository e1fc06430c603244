"""Does each step's work in a thread of its own, when the `conductor` says so."""

import contextlib
import threading
from collections.abc import Callable, Mapping
from typing import NamedTuple

from policies.errors import BadInput, Failure, cause_of
from policies.steps import STEPS
from supervisor.handoff import channel
from supervisor.planner.launch import Draft

DEFAULT_TIMEOUT_SECONDS = "30"
_MAX_REASON = 2000

Action = Callable[[Draft], bool | None]
"""A step's work. It returns False if it had nothing to do."""


class Refusal(Failure):
    """A failure that no launch can go on from, whatever the class of the step that met it."""


class Result(NamedTuple):
    outcome: str
    """ok, skipped, warned, refused, cancelled or pending."""
    reason: str = ""
    milliseconds: float = 0


def run_steps(draft: Draft, actions: Mapping[str, Action], failed: Mapping[str, str], conductor: int) -> None:
    """Fill `draft.results`. `failed` holds the steps that the hand-off has already seen fail."""
    for step in STEPS:
        draft.results[step.name] = Result("warned", failed[step.name]) if step.name in failed else Result("pending")
    speaking = threading.Lock()
    repeatable: dict[str, str] = {}

    def attempt(name: str) -> None:
        try:
            outcome, reason = "skipped" if actions[name](draft) is False else "ok", ""
        except Exception as error:  # even a bug in a step must fail by that step's class
            outcome = "refused" if isinstance(error, Refusal) else "failed"
            reason = cause_of(error)[:_MAX_REASON].replace("\0", " ").encode(errors="backslashreplace").decode()
            if isinstance(error, BadInput):
                repeatable[name] = reason
        raised = [step for step, step_class in draft.policy.rules.steps.items() if step_class == "refuse"]
        with speaking, contextlib.suppress(OSError):  # a step that timed out may finish after the conductor
            channel.send(conductor, name, outcome, reason, *raised)

    channel.send(conductor, _timeout(draft), *actions)
    while (message := channel.receive(conductor)) != ["end"]:
        if message[0] == "run":
            threading.Thread(target=attempt, args=message[1:], daemon=True).start()
            continue
        _, name, outcome, reason, milliseconds = message
        draft.results[name] = Result(outcome, reason, float(milliseconds))
        if reason != repeatable.get(name, ""):  # its cause is not among the recorded inputs
            draft.world.distrust()


def _timeout(draft: Draft) -> str:
    # A plan that was made in time is true under any timeout.
    text = draft.world.unrecorded().variable("AGENT_COMPOSE_STEP_TIMEOUT") or DEFAULT_TIMEOUT_SECONDS
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise Failure(f"AGENT_COMPOSE_STEP_TIMEOUT is {text!r}; set it to a number of seconds above 0")
    return text
