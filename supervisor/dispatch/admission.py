"""Whether a child may start at all, by the guards of a launch and before anything is created."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness_adapters import HARNESSES, adapter_for
from harness_adapters.protocol import Arguments
from policies.config.launch_policy import LaunchPolicy
from policies.dispatch.agents import Choice
from policies.errors import BadInput
from policies.sandbox.terms import binding_keys
from supervisor.base.invocation import decisive
from supervisor.planner.launch import Launch
from supervisor.planner.servers import selection_for
from supervisor.planner.steps.guards import launch_depth
from supervisor.planner.steps.policy import check_listed, locked_by, policy
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.invocation import Invocation
    from supervisor.base.seat_state import Parent


class Admission(NamedTuple):
    role: str | None
    """Its slug, whichever alias was typed."""
    depth: int
    notices: tuple[str, ...]
    invocation: "Invocation"
    is_confined: Callable[[], bool]
    """Whether the child will have a sandbox. Finding out takes a trial of one."""


def admit(world: Recorder, agent: Choice, role: str | None, parent: "Parent | None", *, dry_run: bool) -> Admission:
    """Check that the child may start. Unless `dry_run`, remember the checkout's limits, to hold in the worktree too."""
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
    launch = Launch(world, {**invocation, "dry_run": True} if dry_run else invocation, adapter, arguments)

    depth = launch_depth(launch).value
    if adapter is None:
        found = policy(launch, _check_bare_agent).or_raise()
        return Admission(None, depth, found.notices, invocation, lambda: False)
    found = policy(launch).or_raise()
    slug = launch.role.slug
    selection_for(launch, found)  # with no inventory the child would refuse, in a window that nobody is watching
    if parent:
        _is_confined(launch, found)  # the seat cannot see the window in which the child's sandbox would refuse
    return Admission(slug, depth, found.notices, {**invocation, "role": slug}, partial(_is_confined, launch, found))


def _check_bare_agent(launch: Launch, found: LaunchPolicy) -> None:
    check_listed(found, "harnesses", Path(launch.invocation["command"]).name)
    for key in _held_only_by_a_launch(found):
        raise BadInput(f"launch.{key}{locked_by(found, key)} needs a supervised child; add --role ROLE")


def _is_confined(launch: Launch, found: LaunchPolicy) -> bool:
    from supervisor.planner.steps.sandbox import sandbox

    # The directories among the agent's arguments are still placeholders.
    flags = tuple(flag for flag in launch.arguments.flags if not any("{git" in value for value in flag[1]))
    invocation: Invocation = {**launch.invocation, "dry_run": True}
    trial = Launch(launch.world.unrecorded(), invocation, launch.adapter, launch.arguments._replace(flags=flags))
    return sandbox(trial, found).value.confinement is not None


def _held_only_by_a_launch(policy: LaunchPolicy) -> list[str]:
    """The rules in force that a bare agent would slip past."""
    rules = policy.rules
    in_force = {
        "roles": rules.roles is not None,
        "checkpoints": rules.checkpoints and "checkpoints" in policy.locks,
        "mcp.deny": bool(rules.mcp.deny),
        "mcp.callerScope": not rules.mcp.caller_scope,
        **{f"sandbox.{key}": True for key in binding_keys(policy)},
    }
    in_force |= {f"steps.{name}": step_class == "refuse" for name, step_class in rules.steps.items()}
    return [key for key, holds in in_force.items() if holds]
