"""One dispatch, from the request to the running child."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness_adapters.protocol import Arguments
from policies.errors import Failure, UsageError, cause_of
from supervisor.dispatch.admission import admit
from supervisor.dispatch.agents import agent_table, chosen_agent
from supervisor.dispatch.claims import claimed
from supervisor.dispatch.mise import behind_trust
from supervisor.dispatch.plan import ChildPlan, Naming, plan_child, plan_worktree
from supervisor.dispatch.preparation import prepare
from supervisor.dispatch.tmux import Tmux, Window
from supervisor.handoff.environment import LAUNCH_ID
from supervisor.handoff.terminal import say
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.keeper.ward import Parent

_MAX_REASON = 1000


def plan_children(
    world: Recorder,
    names: Sequence[str],
    role: str | None,
    naming: Naming,
    *,
    parent: "Parent | None" = None,
    dry_run: bool = False,
) -> list[ChildPlan]:
    """Everything that can refuse, for all of the children, before any of them has a worktree."""
    table = agent_table(world)
    agent = chosen_agent(world, table)
    admission = admit(world, agent, role, parent, dry_run=dry_run)
    say(*admission.notices)
    workspace = Path(parent["workspace"]) if parent else None
    return [plan_child(world, plan_worktree(world, name, naming, workspace), table, agent, admission) for name in names]


def dispatch(
    world: Recorder,
    tmux: Tmux,
    child: ChildPlan,
    prompt: bytes,
    confined: Callable[[Recorder, ChildPlan, bytes], None] | None = None,
) -> Window:
    """For a sandboxed seat's child, `confined` makes the worktree ready."""
    # structlog takes as long to import as git takes to check out.
    threading.Thread(target=import_module, args=["supervisor.audit.records"]).start()
    worktree = child.worktree
    with claimed(worktree.path):
        if confined:
            confined(world, child, prompt)
        else:
            prepare(world, worktree, child.prompt_file, prompt)
            child = behind_trust(world, child)
        window = tmux.open_window(child, prompt)
    names = {"name": worktree.name, "worktree": worktree.path, "branch": worktree.branch}
    _audit(world, "dispatch", window.pid, **names, agent=child.agent, role=child.role, window=window.id)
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


@contextlib.contextmanager
def refusals_audited(world: Recorder, role: str | None, *, dry_run: bool) -> Iterator[None]:
    """A refused dispatch is recorded as a launch that the `policy` step refused."""
    try:
        yield
    except Failure as error:
        if not dry_run and not isinstance(error, UsageError):
            from supervisor.launch import assembly, guards
            from supervisor.launch.draft import Draft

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
