"""One dispatch, from the request to the running child."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from supervisor.base.terminal import say
from supervisor.config.agents import agent_table, chosen_agent
from supervisor.dispatch import auditing
from supervisor.dispatch.admission import admit
from supervisor.dispatch.child_plan import ChildPlan, plan_child, without_untrusted_config
from supervisor.dispatch.claims import claimed
from supervisor.dispatch.preparation import prepare
from supervisor.dispatch.tmux import Tmux, Window
from supervisor.dispatch.worktree_plan import Naming, plan_worktree
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.seat_state import Parent


def plan_children(
    world: Recorder,
    names: Sequence[str],
    role: str | None,
    naming: Naming,
    *,
    parent: "Parent | None" = None,
    dry_run: bool = False,
) -> list[ChildPlan]:
    """Plan all the children, so that any refusal comes before one of them has a worktree."""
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
    """Prepare the worktree and start the child. For a sandboxed seat's child, `confined` does the preparing."""
    worktree = child.worktree
    with claimed(worktree.path):
        if confined:
            confined(world, child, prompt)
        else:
            prepare(world, worktree, child.prompt_file, prompt)
            child = without_untrusted_config(world, child)
        window = tmux.open_window(child, prompt)
    auditing.dispatched(world, child, window)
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
