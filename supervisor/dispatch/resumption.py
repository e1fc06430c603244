"""Starting a finished child again, for a further message."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from policies.dispatch.agents import Choice
from policies.errors import Failure
from supervisor.base.seat_state import Parent
from supervisor.config.agents import agent_table
from supervisor.dispatch.child_files import Child
from supervisor.dispatch.child_plan import ChildPlan, without_untrusted_config
from supervisor.dispatch.children import refusals_audited
from supervisor.dispatch.claims import claimed
from supervisor.dispatch.follow_up import follow_up_arguments
from supervisor.dispatch.recipe import LINEAGE, Planner, load_recipe, save_recipe
from supervisor.dispatch.runner_start import start_runner
from supervisor.dispatch.worktree_plan import Naming
from supervisor.storage.recorder import Recorder


class AskingSeat(NamedTuple):
    """A sandboxed seat for which its keeper acts."""

    launch_id: str
    bounds: Parent
    """As they are now, so that a child loses a grant that its parent has lost."""
    adopt: Callable[[ChildPlan], ChildPlan]
    """Checks that the worktree is still the seat's, and confines the child's clean-up."""


def resume(world: Recorder, child: Child, text: bytes, limits: dict[str, str], sender: AskingSeat | None) -> None:
    """It has the sender's environment, and stays within the bounds of the seat that dispatched it."""
    if child["is_cleaned_up"] or not os.path.lexists(Path(child["worktree"], ".git")):
        raise Failure(f"the worktree of {child['name']} is gone; dispatch it again")
    recipe = load_recipe(world, child)
    if sender:
        recipe["parent"] = sender.bounds
    else:
        env = {name: value for name, value in world.env.items() if name not in LINEAGE}
        # A seat that sends to another's child is still counted as a hop.
        own = {name: world.env[name] for name in LINEAGE if name in world.env}
        checkout = recipe["checkout"] if os.path.isdir(recipe["checkout"]) else child["worktree"]
        world = Recorder(env | (recipe["lineage"] or own), Path(checkout))
    task = recipe["task"]
    task["limits"] |= limits
    with refusals_audited(world, child["role"], dry_run=False):
        planner = Planner(world, agent_table(world), Choice(**recipe["agent"]), task, recipe["parent"], dry_run=False)
        planned = planner.plan(task, Naming(no_setup=True))
    if str(planned.plan.worktree.path) != child["worktree"]:
        raise Failure(f"worktrees.namePattern has changed since {child['name']} was dispatched; change it back")
    follow_up_arguments(str(world.state), child, planned.plan.args, planned.resume)  # better refused here than there
    plan = sender.adopt(planned.plan) if sender else without_untrusted_config(world, planned.plan)
    with claimed(plan.worktree.path) as claim:
        save_recipe(world, child, recipe)
        start_runner(world, child, planned._replace(plan=plan), text, claim)
