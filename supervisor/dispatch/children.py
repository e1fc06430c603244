"""One dispatch, from the request to the running child."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from harness_adapters.protocol import Arguments
from policies.errors import Failure, UsageError, cause_of
from supervisor.base import audit_log
from supervisor.base.environment import LAUNCH_ID
from supervisor.base.messages import Task
from supervisor.config.agents import agent_table, chosen_agent, named_agent
from supervisor.dispatch.child_files import Child, ChildFolder
from supervisor.dispatch.child_plan import ChildPlan, without_untrusted_config
from supervisor.dispatch.claims import claimed
from supervisor.dispatch.control import repository_key
from supervisor.dispatch.follow_up import can_follow_up
from supervisor.dispatch.preparation import prepare
from supervisor.dispatch.recipe import Planned, Planner, save_recipe
from supervisor.dispatch.runner_start import start_runner
from supervisor.dispatch.tmux import Tmux, Window
from supervisor.dispatch.turn_records import audit_or_warn
from supervisor.dispatch.worktree_plan import Naming
from supervisor.storage.atomic import make_private_directory
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.seat_state import Parent
_MAX_REASON = 1000


def plan_children(
    world: Recorder, tasks: Sequence[Task], naming: Naming, *, parent: "Parent | None" = None, dry_run: bool = False
) -> list[Planned]:
    """Plan all the children, so that any refusal comes before one of them has a worktree."""
    table = agent_table(world)
    planners: dict[str, Planner] = {}
    for task in tasks:
        if (name := task["agent"]) not in planners:
            agent = named_agent(world, table, name) if name else chosen_agent(world, table)
            planners[name] = Planner(world, table, agent, task, parent, dry_run=dry_run)
    return [planners[task["agent"]].plan(task, naming) for task in tasks]


def dispatch(
    world: Recorder,
    tmux: Tmux,
    planned: Planned,
    prompt: bytes,
    confined: Callable[[Recorder, ChildPlan, bytes], None] | None = None,
) -> dict[str, Any]:
    """Prepare the worktree and start the child. For a sandboxed seat's child, `confined` does the preparing."""
    worktree = planned.plan.worktree
    with claimed(worktree.path) as claim:
        if confined:
            confined(world, planned.plan, prompt)
        else:
            prepare(world, worktree, planned.plan.prompt_file, prompt)
            planned = planned._replace(plan=without_untrusted_config(world, planned.plan))
        child = _new_child(world, planned)
        make_private_directory(ChildFolder(world.state, child["id"]).path)
        save_recipe(world, child, planned.recipe)
        has_window = planned.recipe["task"]["has_window"] and tmux.is_installed
        window = start_runner(world, child, planned, prompt, claim, tmux if has_window else None)
    return report(planned.plan, child["id"], window)


def _new_child(world: Recorder, planned: Planned) -> Child:
    plan, task = planned.plan, planned.recipe["task"]
    return {
        "id": os.urandom(8).hex(),
        "name": plan.worktree.name,
        "group": task["group"],
        "dispatch_id": task["dispatch_id"],
        "agent": plan.agent,
        "role": plan.role,
        "worktree": str(plan.worktree.path),
        "branch": plan.worktree.branch,
        "repository": repository_key(world),
        "parent_id": _parent_id(world),
        "launch_ids": [],
        "window": None,
        "can_resume": can_follow_up(plan.agent, planned.resume),
        "is_interactive": False,
        "is_cleaned_up": False,
        "dispatched_ns": time.time_ns(),
    }


def report(child: ChildPlan, child_id: str | None = None, window: Window | None = None) -> dict[str, Any]:
    """What the caller is told. A dry run has no id."""
    return {
        "id": child_id,
        "name": child.worktree.name,
        "worktree": str(child.worktree.path),
        "branch": child.worktree.branch,
        "agent": child.agent,
        "role": child.role,
        "command": child.command,
        "prompt": child.prompt_file and str(child.prompt_file),
        "window": window and window.id,
        "attach": window and window.attach,
    }


@contextlib.contextmanager
def refusals_audited(world: Recorder, role: str | None, *, dry_run: bool) -> Iterator[None]:
    """Record a refused dispatch as a launch that the `policy` step refused."""
    try:
        yield
    except Failure as error:
        if not dry_run and not isinstance(error, UsageError):
            from supervisor.planner.launch import Launch
            from supervisor.planner.steps.assembly import Decisions, record_fields
            from supervisor.planner.steps.policy import NO_POLICY, policy

            launch = Launch(world, {"form": "role", "role": role or "", "dry_run": True}, None, Arguments())
            found = NO_POLICY
            with contextlib.suppress(Failure, OSError):
                found = policy(launch, lambda *_: None).value
            planned = record_fields(Decisions(launch, found))
            planned["role"] = role and launch.role_slug
            reason = f"dispatch: {cause_of(error)}"[:_MAX_REASON]
            body = audit_log.refusal_body(planned, reason, _parent_id(world))
            audit_or_warn(str(world.state), os.urandom(8).hex(), os.getpid(), body)
        raise


def _parent_id(world: Recorder) -> str | None:
    return world.variable(LAUNCH_ID) or None
