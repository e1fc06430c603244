"""One cold launch, from the invocation to a stored plan."""

from pathlib import Path
from typing import TYPE_CHECKING

from harness_adapters import HARNESSES, adapter_for
from harness_adapters.protocol import Adapter, Arguments, Grammar
from policies.errors import UsageError, did_you_mean, unknown
from policies.sandbox_modes import MODES
from supervisor.handoff.invocation import decisive, verb_names
from supervisor.handoff.plans import working_directory
from supervisor.handoff.terminal import say
from supervisor.planner.launch import Draft
from supervisor.planner.plan_cache import collect_when_due, hold_off_collection, store_plan
from supervisor.planner.runner import Action, run_steps
from supervisor.planner.steps import context, guards, home, sandbox
from supervisor.planner.steps.assembly import assemble, is_refused
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.handoff.invocation import Invocation
    from supervisor.handoff.plans import Plan


def make_plan(
    invocation: "Invocation", args: list[str], env: dict[str, str], failed: dict[str, str], conductor: int
) -> "Plan | None":
    """The plan to hand off, a refusal included. None if the invocation only asked to be told of it."""
    if invocation.get("sandbox", "auto") not in MODES:
        raise UsageError(unknown("--sandbox mode", invocation["sandbox"], MODES))
    world = Recorder(env, Path(working_directory()))
    adapter = _adapter(invocation)
    words = adapter.grammar if adapter else Grammar()
    grammar = (tuple(words.verbs), dict(words.flags))
    draft = Draft(world, invocation, adapter, Arguments(*decisive(args, grammar)))

    hold_off_collection(world)
    run_steps(draft, _actions(invocation), failed, conductor)
    plan = assemble(draft)

    if is_refused(draft):
        return plan
    if invocation.keys() & {"dry_run", "spec_out"}:
        from supervisor.planner.report import print_dry_run, write_spec

        say(*plan["notices"])
        if draft.dry_run:
            print_dry_run(draft, plan, args)
        else:
            write_spec(draft, plan)
        return None
    if not failed and not invocation.keys() & {"reapply", "parent"}:
        store_plan(world, invocation, grammar, args, plan)
        collect_when_due(world)
    return plan


def _adapter(invocation: "Invocation") -> Adapter | None:
    if invocation["form"] != "role":
        name = Path(invocation["command"]).name
        return adapter_for(name) if name in HARNESSES else None
    if invocation["harness"] not in HARNESSES:
        role, harness = invocation["role"], invocation["harness"]
        if role in HARNESSES:
            raise UsageError(f"the role comes first: acompose {harness} {role}")
        if not did_you_mean(harness, HARNESSES) and (verb := did_you_mean(role, verb_names())):
            raise UsageError(f"unknown verb {role!r}{verb}; see --help")
        raise UsageError(unknown("harness", harness, HARNESSES))
    return adapter_for(invocation["harness"])


def _actions(invocation: "Invocation") -> dict[str, Action]:
    """The work of each step that this kind of launch has. The table says when each one runs."""
    confinement: dict[str, Action] = {"sandbox": sandbox.sandbox, "sandbox-hardening": sandbox.sandbox_hardening}
    if invocation["form"] == "role":
        actions: dict[str, Action] = {
            "launch-depth": guards.launch_depth,
            "host-converge": context.host_converge,
            "state-directory": guards.state_directory,
            "policy": guards.role_policy,
            "person": context.person,
            "operating-base": context.operating_base,
            "workspace-context": context.governed_context,
            "projection-guard": guards.projection_guard,
            "role-composition": context.role_composition,
            "role-composition-repo-scope": context.role_composition_repo_scope,
            "runtime-home": home.runtime_home,
            "mcp-scope": home.mcp_scope,
            **confinement,
        }
        return actions if "spec_out" in invocation else actions | {"telemetry": home.telemetry}

    from supervisor.planner.steps import composition

    actions = {"state-directory": guards.state_directory, "policy": composition.command_policy, **confinement}
    if invocation["form"] == "converge":
        return actions | {"host-converge": composition.converge_or_abort}
    return actions | {
        "workspace-context": context.governed_context,
        "role-composition": composition.request_composition_or_fallback,
    }
