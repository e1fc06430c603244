"""Whether a child may start at all, by the guards of a launch and before anything is created."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness_adapters import HARNESSES, adapter_for
from harness_adapters.protocol import Arguments
from policies.agents import Choice
from policies.errors import BadInput
from policies.launch_policy import LaunchPolicy
from policies.reach_terms import binding_locks
from supervisor.handoff.invocation import decisive
from supervisor.planner.launch import Draft
from supervisor.planner.steps import guards
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.handoff.invocation import Invocation
    from supervisor.keeper.ward import Parent


class Admission(NamedTuple):
    role: str | None
    """Its slug, whichever alias was typed."""
    depth: int
    notices: tuple[str, ...]
    invocation: "Invocation"
    is_confined: Callable[[], bool]
    """Whether the child will have a sandbox. Finding out takes a trial of one."""


def admit(world: Recorder, agent: Choice, role: str | None, parent: "Parent | None", *, dry_run: bool) -> Admission:
    """Like a launch, this remembers the checkout's limits (unless `dry_run`), so they hold in the worktree too."""
    invocation: Invocation = {"form": "converge", "command": agent.binary}
    adapter, arguments = None, Arguments()
    if role is not None:
        if agent.binary not in HARNESSES:
            raise BadInput(f"{agent.binary} has no adapter, so it cannot take a role; select another agent")
        invocation = {"form": "role", "role": role, "harness": agent.binary}
        adapter = adapter_for(agent.binary)
        arguments = Arguments(*decisive(agent.words, (adapter.grammar.verbs, dict(adapter.grammar.flags))))
    if parent:
        invocation["parent"] = parent
    draft = Draft(world, {**invocation, "dry_run": True} if dry_run else invocation, adapter, arguments)

    guards.launch_depth(draft)
    if adapter is None:
        guards.load_policy(draft)
        guards.check_listed(draft, "harnesses", Path(agent.binary).name)
        for key in _held_only_by_a_launch(draft.policy):
            raise BadInput(f"launch.{key}{guards.locked_by(draft, key)} needs a supervised child; add --role ROLE")
        return Admission(None, draft.depth, draft.policy.notices, invocation, lambda: False)
    guards.role_policy(draft)
    slug = draft.role.slug
    if adapter.uses_mcp and not adapter.brings_own_scope(arguments):
        _ = draft.selection  # with no inventory the child would refuse, in a window that nobody is watching
    if parent:
        _is_confined(draft)  # the seat cannot see the window in which the child's sandbox would refuse
    is_confined = partial(_is_confined, draft)
    return Admission(slug, draft.depth, draft.policy.notices, {**invocation, "role": slug}, is_confined)


def _is_confined(draft: Draft) -> bool:
    from supervisor.planner.steps import sandbox as confine

    # The directories among the agent's arguments are still placeholders.
    flags = tuple(flag for flag in draft.arguments.flags if not any("{git" in value for value in flag[1]))
    arguments, world = draft.arguments._replace(flags=flags), draft.world.unrecorded()
    return confine.sandbox(
        replace(draft, world=world, invocation={**draft.invocation, "dry_run": True}, arguments=arguments)
    )


def _held_only_by_a_launch(policy: LaunchPolicy) -> list[str]:
    """The rules in force that a bare agent would slip past."""
    rules, sandbox = policy.rules, policy.rules.sandbox
    in_force = {
        "roles": rules.roles is not None,
        "mcp.deny": bool(rules.mcp.deny),
        "mcp.callerScope": not rules.mcp.caller_scope,
        "sandbox.mode": sandbox.mode not in (None, "off"),
        "sandbox.workspace": sandbox.workspace == "read",
        "sandbox.hide": bool(sandbox.hide),
        "sandbox.allow": "allow" in binding_locks(policy),
        "sandbox.network.allow": bool(sandbox.network and sandbox.network.allow is not None),
    }
    in_force |= {f"steps.{name}": step_class == "refuse" for name, step_class in rules.steps.items()}
    return [key for key, holds in in_force.items() if holds]
