"""The audit records of a dispatch."""

import contextlib
import os
from collections.abc import Iterator

from harness_adapters.protocol import Arguments
from policies.audit import AuditBody, DispatchBody
from policies.errors import Failure, UsageError, cause_of
from supervisor.base import audit_log
from supervisor.base.environment import LAUNCH_ID
from supervisor.base.terminal import say
from supervisor.dispatch.child_plan import ChildPlan
from supervisor.dispatch.tmux import Window
from supervisor.storage.recorder import Recorder

_MAX_REASON = 1000


def dispatched(world: Recorder, child: ChildPlan, window: Window) -> None:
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
