"""Whether a child may start at all, by the guards of a launch and before anything is created."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness_adapters import HARNESSES, adapter_for
from harness_adapters.protocol import Arguments
from policies.config.launch_policy import LaunchPolicy
from policies.dispatch.agents import Agent, Choice
from policies.errors import BadInput, Failure
from policies.sandbox.grants import VARIABLE_PREFIX
from policies.sandbox.terms import binding_keys, path_in
from supervisor.base.environment import SENTINEL
from supervisor.base.invocation import decisive
from supervisor.config.agents import agent_table
from supervisor.dispatch.git import git
from supervisor.planner.launch import Launch
from supervisor.planner.servers import selection_for
from supervisor.planner.steps.guards import launch_depth
from supervisor.planner.steps.policy import check_listed, locked_by, policy
from supervisor.planner.terms import terms_of
from supervisor.planner.usage_limits import usage_limits
from supervisor.sandbox.backends import Backend, choosing
from supervisor.sandbox.resolution import canonical_grant
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.invocation import Invocation
    from supervisor.base.seat_state import Parent


DEFAULT_ROLE = "engineer"
_UNCONFINED = "warning: the sandbox is off for this role, so the child can reach all that you can, and every branch"
_CANNOT_SIGN = (
    "warning: your commits are signed, so the child cannot commit without the grant sign; "
    "run acompose allow --remember sign"
)


class Admission(NamedTuple):
    role: str | None
    """Its slug, whichever alias was typed. None for a bare child."""
    depth: int
    notices: tuple[str, ...]
    invocation: "Invocation"
    agent: Choice
    """With the arguments that suit the sandbox which it will have."""
    is_confined: bool
    at_once: int | None
    """How many of the repository's children may run together."""


def admit(
    world: Recorder,
    agent: Choice,
    role: str | None,
    parent: "Parent | None",
    *,
    dry_run: bool,
    bare: bool = False,
    more_args: Sequence[str] = (),
    allow: Sequence[str] = (),
    limits: dict[str, str] | None = None,
) -> Admission:
    """Check that the child may start. Unless `dry_run`, remember the checkout's limits, to hold in the worktree too."""
    if parent and bare:
        raise BadInput("a sandboxed seat's child has a sandbox too; drop --bare")
    rows = [row for row in agent_table(world).values() if row.binary == agent.binary]
    invocation: Invocation = {"form": "converge", "command": agent.binary}
    if not bare:
        invocation = _in_a_role(world, agent, rows, role or _callers_role(world) or DEFAULT_ROLE)
    if parent:
        invocation["parent"] = parent
    if allow:
        invocation["allow"] = (*invocation.get("allow", ()), *allow)
    if limits:
        invocation["limits"] = limits
    launch = _launch(world, {**invocation, "dry_run": True} if dry_run else invocation, [*agent.words, *more_args])

    depth = launch_depth(launch).value
    if parent and parent["terms"]["branch"]:
        raise BadInput("this seat is a child that can change only its own branch, so it cannot dispatch another")
    found = policy(launch, _check_bare_agent if bare else None).or_raise()
    at_once = int(usage_limits(launch, found).get("children", 0)) or None
    if bare:
        return Admission(None, depth, found.notices, invocation, agent, False, at_once)
    invocation["role"] = launch.role.slug
    selection_for(launch, found)  # with no inventory the child would refuse, where nobody is watching

    backend = _backend_for(launch, found)
    if backend and backend.is_full and (args := next((row.sandboxed for row in rows if row.same_as(agent)), None)):
        agent, invocation["asks_nothing"] = agent.model_copy(update={"args": args}), True
    if backend and (parent or allow or not backend.nests):
        _try_sandbox(
            _launch(world.unrecorded(), {**invocation, "dry_run": True}, [*agent.words, *more_args]), found, backend
        )
    notices = found.notices if backend else (*found.notices, _UNCONFINED)
    if backend and not parent and _cannot_sign(launch, found):
        notices = (*notices, _CANNOT_SIGN)
    return Admission(invocation["role"], depth, notices, invocation, agent, bool(backend), at_once)


def _callers_role(world: Recorder) -> str | None:
    return world.variable("AGENT_GIT_ATTRIBUTION_ROLE") if world.variable(SENTINEL) else None


def _in_a_role(world: Recorder, agent: Choice, rows: list[Agent], role: str) -> "Invocation":
    """An agent with no adapter takes the place of a shell, so it gets the role's sandbox but not its instructions."""
    if agent.binary in HARNESSES:
        return {"form": "role", "role": role, "harness": agent.binary}
    invocation: Invocation = {"form": "role", "role": role, "harness": "shell", "agent": agent.binary}
    if grants := tuple(dict.fromkeys(word for row in rows for word in row.allow if _opens_something(world, word))):
        invocation["allow"] = grants
    return invocation


def _opens_something(world: Recorder, word: str) -> bool:
    if word.startswith(VARIABLE_PREFIX):
        return bool(world.variable(word.removeprefix(VARIABLE_PREFIX)))
    path = path_in(canonical_grant(world, world.cwd, word))
    return not path or world.kind(Path(path)) != "absent"


def _launch(world: Recorder, invocation: "Invocation", words: list[str]) -> Launch:
    if invocation["form"] != "role":
        return Launch(world, invocation, None, Arguments())
    adapter = adapter_for(invocation["harness"])
    verb, flags = decisive(words, (adapter.grammar.verbs, dict(adapter.grammar.flags)))
    # The directories among the agent's arguments are still placeholders.
    flags = tuple(flag for flag in flags if not any("{git" in value for value in flag[1]))
    return Launch(world, invocation, adapter, Arguments(verb, flags))


def _check_bare_agent(launch: Launch, found: LaunchPolicy) -> None:
    check_listed(found, "harnesses", Path(launch.invocation["command"]).name)
    for key in sorted(usage_limits(launch, found).keys() - {"children"}):
        raise BadInput(f"launch.limits.{key}{locked_by(found, f'limits.{key}')} needs a supervised child; drop --bare")
    for key in _held_only_by_a_launch(found):
        raise BadInput(f"launch.{key}{locked_by(found, key)} needs a supervised child; drop --bare")


def _backend_for(launch: Launch, found: LaunchPolicy) -> Backend | None:
    if (mode := terms_of(launch, found).mode) == "off":
        return None
    with choosing(launch.world.unrecorded(), mode) as chosen:
        return chosen()


def _cannot_sign(launch: Launch, found: LaunchPolicy) -> bool:
    """A launch says this on its card, which nobody sees of a child."""
    if not {"sign", "ssh", "gpg"}.isdisjoint(terms_of(launch, found, {}).allow):
        return False
    with contextlib.suppress(Failure, OSError):  # making the worktree says what is wrong with git
        return git(launch.world, launch.world.cwd, "config", "--type=bool", "commit.gpgsign") == "true"
    return False


def _try_sandbox(launch: Launch, found: LaunchPolicy, backend: Backend) -> None:
    """Refuse now what the child's launch would refuse, before it has a worktree."""
    from supervisor.planner.steps.sandbox import sandbox

    sandbox(launch, found, backend)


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
