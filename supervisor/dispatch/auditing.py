"""The audit records of a dispatch."""

import contextlib
import os
from collections.abc import Iterator

from harness_adapters.protocol import Arguments
from policies.errors import Failure, UsageError, cause_of
from supervisor.dispatch.child_plan import ChildPlan
from supervisor.dispatch.tmux import Window
from supervisor.handoff.environment import LAUNCH_ID
from supervisor.handoff.terminal import say
from supervisor.storage.recorder import Recorder

_MAX_REASON = 1000


def dispatched(world: Recorder, child: ChildPlan, window: Window) -> None:
    worktree = child.worktree
    names = {"name": worktree.name, "worktree": worktree.path, "branch": worktree.branch}
    _audit(world, "dispatch", window.pid, **names, agent=child.agent, role=child.role, window=window.id)


@contextlib.contextmanager
def refusals_audited(world: Recorder, role: str | None, *, dry_run: bool) -> Iterator[None]:
    """A refused dispatch is recorded as a launch that the `policy` step refused."""
    try:
        yield
    except Failure as error:
        if not dry_run and not isinstance(error, UsageError):
            from supervisor.planner.launch import Draft
            from supervisor.planner.steps import assembly, guards

            draft = Draft(world, {"form": "role", "role": role or "", "dry_run": True}, None, Arguments())
            with contextlib.suppress(Failure, OSError):
                guards.load_policy(draft)
            fields = assembly.record_fields(draft) | {"role": role and draft.role_slug}
            reason = f"dispatch: {cause_of(error)}"[:_MAX_REASON]
            step = {"name": "policy", "class": "refuse", "outcome": "refused", "reason": reason, "duration_ms": 0}
            _audit(world, "refused", os.getpid(), **fields, warm=False, degraded=[], flags=[], steps=[step])
        raise


def _audit(world: Recorder, event: str, pid: int, /, **fields: object) -> None:
    """A failure only warns: policy that requires the audit also requires a role, whose launch then refuses."""
    from supervisor.audit.records import record

    try:
        record(world.state, event, os.urandom(8).hex(), pid, **fields, parent_id=world.variable(LAUNCH_ID) or None)
    except OSError as error:
        say(f"warning: the dispatch was not audited: {cause_of(error)}")
