"""One dispatch, from the request to the running child."""

import os
import threading
from collections.abc import Sequence
from importlib import import_module

from policies.errors import cause_of
from supervisor.dispatch.admission import admit
from supervisor.dispatch.agents import agent_table, chosen_agent
from supervisor.dispatch.claims import claimed
from supervisor.dispatch.plan import ChildPlan, Naming, plan_child, plan_worktree
from supervisor.dispatch.preparation import prepare
from supervisor.dispatch.tmux import Window, open_window
from supervisor.handoff.environment import LAUNCH_ID
from supervisor.handoff.terminal import say
from supervisor.storage.atomic import replace_entry
from supervisor.storage.recorder import Recorder


def plan_children(
    world: Recorder, names: Sequence[str], role: str | None, naming: Naming, *, dry_run: bool = False
) -> list[ChildPlan]:
    """Everything that can refuse, for all of the children, before any of them has a worktree."""
    table = agent_table(world)
    agent = chosen_agent(world, table)
    admission = admit(world, agent, role, dry_run=dry_run)
    say(*admission.notices)
    return [plan_child(world, plan_worktree(world, name, naming), table, agent, admission) for name in names]


def make_ready(world: Recorder, child: ChildPlan, prompt: bytes) -> None:
    """All of a dispatch that touches the repository."""
    prepare(world, child.worktree)
    if child.prompt_file:
        replace_entry(child.prompt_file, prompt, 0o600)


def dispatch(world: Recorder, child: ChildPlan, prompt: bytes) -> Window:
    # structlog takes as long to import as git takes to check out.
    threading.Thread(target=import_module, args=["supervisor.audit.records"]).start()
    with claimed(child.worktree.path):
        make_ready(world, child, prompt)
        window = open_window(world, child, prompt)
    audit(world, child, window)
    return window


def audit(world: Recorder, child: ChildPlan, window: Window) -> None:
    """A failure only warns: policy that requires the audit also requires a role, whose launch then refuses."""
    from supervisor.audit.records import record

    try:
        record(
            world.state,
            "dispatch",
            os.urandom(8).hex(),
            window.pid,
            name=child.worktree.name,
            worktree=child.worktree.path,
            branch=child.worktree.branch,
            agent=child.agent,
            role=child.role,
            window=window.id,
            parent_id=world.variable(LAUNCH_ID) or None,
        )
    except OSError as error:
        say(f"warning: the dispatch was not audited: {cause_of(error)}")
