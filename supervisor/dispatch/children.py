"""One dispatch, from the request to the running child and its audit record."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness_adapters.protocol import Arguments
from policies.audit import AuditBody, DispatchBody
from policies.errors import Failure, UsageError, cause_of
from supervisor.base import audit_log
from supervisor.base.environment import LAUNCH_ID
from supervisor.base.terminal import say
from supervisor.config.agents import agent_table, chosen_agent
from supervisor.dispatch.admission import admit
from supervisor.dispatch.child_plan import ChildPlan, plan_child, without_untrusted_config
from supervisor.dispatch.claims import claimed
from supervisor.dispatch.preparation import prepare
from supervisor.dispatch.tmux import Tmux, Window
from supervisor.dispatch.worktree_plan import Naming, plan_worktree
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.seat_state import Parent
_MAX_REASON = 1000


def plan_children(
    world: Recorder,
    names: Sequence[str],
    role: str | None,
    naming: Naming,
    *,
    parent: "Parent | None" = None,
    dry_run: bool = False,
    bare: bool = False,
) -> list[ChildPlan]:
    """Plan all the children, so that any refusal comes before one of them has a worktree."""
    table = agent_table(world)
    agent = chosen_agent(world, table)
    admission = admit(world, agent, role, parent, dry_run=dry_run, bare=bare)
    say(*admission.notices)
    workspace = Path(parent["workspace"]) if parent else None
    return [plan_child(world, plan_worktree(world, name, naming, workspace), table, admission) for name in names]


def dispatch(
    world: Recorder,
    tmux: Tmux,
    child: ChildPlan,
    prompt: bytes,
    confined: Callable[[Recorder, ChildPlan, bytes], None] | None = None,
) -> Window:
    """Prepare the worktree and start the child. For a sandboxed seat's child, `confined` does the preparing."""
    worktree = child.worktree
    with claimed(worktree.path):
        if confined:
            confined(world, child, prompt)
        else:
            prepare(world, worktree, child.prompt_file, prompt)
            child = without_untrusted_config(world, child)
        window = tmux.open_window(child, prompt)
    _audit_dispatch(world, child, window)
    return window


def report(child: ChildPlan, window: Window | None) -> dict[str, Any]:
    """What the caller is told. A dry run has no window."""
    return {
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


def _audit_dispatch(world: Recorder, child: ChildPlan, window: Window) -> None:
    body: DispatchBody = {
        "event": "dispatch",
        "name": child.worktree.name,
        "worktree": str(child.worktree.path),
        "branch": child.worktree.branch,
        "agent": child.agent,
        "role": child.role,
        "window": window.id,
        "parent_id": _parent_id(world),
    }
    _audit(world, window.pid, body)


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
            _audit(world, os.getpid(), audit_log.refusal_body(planned, reason, _parent_id(world)))
        raise


def _parent_id(world: Recorder) -> str | None:
    return world.variable(LAUNCH_ID) or None


def _audit(world: Recorder, pid: int, body: AuditBody) -> None:
    """Write a record, or warn. A policy that requires the audit also requires a role, whose launch then refuses."""
    try:
        audit_log.record(str(world.state), os.urandom(8).hex(), pid, audit_log.user_name(), body)
    except OSError as error:
        say(f"warning: the dispatch was not audited: {cause_of(error)}")
