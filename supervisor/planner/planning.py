"""One cold launch, from the invocation to a stored plan."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from harness_adapters import HARNESSES, adapter_for
from harness_adapters.protocol import Adapter, Arguments, Grammar
from policies.errors import Failure, UsageError, did_you_mean, unknown
from policies.sandbox.modes import MODES
from policies.steps import STARTUP, in_phase
from supervisor.base.background_gc import collect_when_due
from supervisor.base.invocation import decisive
from supervisor.base.plans import working_directory
from supervisor.base.terminal import say
from supervisor.base.verbs import VERB_NAMES
from supervisor.planner.launch import Launch
from supervisor.planner.plan_cache import store_plan
from supervisor.planner.results import Outcome, Result
from supervisor.planner.steps.assembly import Decisions, assemble, bare_plan, step_records
from supervisor.planner.supervision import Supervisor
from supervisor.planner.wiring import add_steps
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.invocation import Invocation
    from supervisor.base.plans import Plan

DEFAULT_TIMEOUT_SECONDS = "30"


def make_plan(
    invocation: "Invocation", args: list[str], env: dict[str, str], launch_id: str, failed: Mapping[str, str]
) -> "Plan | None":
    """The plan to hand off, a refusal included. None if the invocation only asked to be told of it.

    `failed` has the reason for each of the hand-off's own steps that has already failed.
    """
    if invocation.get("sandbox", "auto") not in MODES:
        raise UsageError(unknown("--sandbox mode", invocation["sandbox"], MODES))
    world = Recorder(env, Path(working_directory()))
    adapter = _adapter(invocation)
    words = adapter.grammar if adapter else Grammar()
    grammar = (tuple(words.verbs), dict(words.flags))
    launch = Launch(world, invocation, adapter, Arguments(*decisive(args, grammar)))

    def with_failed(decided: Decisions) -> Decisions:
        outcomes = {**decided.outcomes, **{name: Outcome("warned", reason) for name, reason in failed.items()}}
        return decided._replace(outcomes={step.name: outcomes[step.name] for step in STARTUP if step.name in outcomes})

    def finish(decided: Decisions) -> "Result[Plan | None]":
        decided = with_failed(decided._replace(outcomes={**decided.outcomes, "plan": Outcome("ok")}))
        plan = assemble(decided)
        is_repeatable = not failed and all(outcome.repeatable for outcome in decided.outcomes.values())
        if is_repeatable and not invocation.keys() & {"dry_run", "spec_out", "reapply", "parent"}:
            store_plan(world, invocation, grammar, args, plan)
            collect_when_due(world.env)
        return Result(plan)

    steps = Supervisor(in_phase("planner"), _timeout(world), _diagnostics(launch, launch_id))
    output, decisions = add_steps(steps, launch, finish)
    got = trio.run(steps.run)
    plan, decided = got[output], with_failed(decisions(got))

    if plan is None:
        return bare_plan(decided)
    plan["steps"] = step_records(decided)
    if launch.dry_run or launch.spec_out:
        from supervisor.planner.report import print_dry_run, write_spec

        say(*plan["notices"])
        if launch.dry_run:
            print_dry_run(decided, plan, args)
        else:
            write_spec(decided, plan)
        return None
    return plan


def _adapter(invocation: "Invocation") -> Adapter | None:
    if invocation["form"] != "role":
        name = Path(invocation["command"]).name
        return adapter_for(name) if name in HARNESSES else None
    if invocation["harness"] not in HARNESSES:
        role, harness = invocation["role"], invocation["harness"]
        if role in HARNESSES:
            raise UsageError(f"the role comes first: acompose {harness} {role}")
        if not did_you_mean(harness, HARNESSES) and (verb := did_you_mean(role, VERB_NAMES)):
            raise UsageError(f"unknown verb {role!r}{verb}; see --help")
        raise UsageError(unknown("harness", harness, HARNESSES))
    return adapter_for(invocation["harness"])


def _timeout(world: Recorder) -> float:
    # Unrecorded, since a plan that was made in time is true under any timeout.
    text = world.unrecorded().variable("AGENT_COMPOSE_STEP_TIMEOUT") or DEFAULT_TIMEOUT_SECONDS
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise Failure(f"AGENT_COMPOSE_STEP_TIMEOUT is {text!r}; set it to a number of seconds above 0")
    return float(text)


def _diagnostics(launch: Launch, launch_id: str) -> Callable[[str, Outcome, Exception | None], None]:
    """Log each step that fails, and in a verbose launch every step. A healthy launch does not wait for structlog."""

    def log_step(name: str, outcome: Outcome, error: Exception | None) -> None:
        if (error or launch.verbose) and not launch.dry_run:
            from supervisor.audit.diagnostics import logger

            log = logger(launch.world.state, launch_id, "planner").bind(step=name, outcome=outcome.status)
            if error:
                is_bug = not isinstance(error, Failure | OSError)
                log.warning("step failed", reason=outcome.reason, exc_info=error if is_bug else None)
            else:
                log.info("step ended", duration_ms=round(outcome.milliseconds, 2))

    return log_step
