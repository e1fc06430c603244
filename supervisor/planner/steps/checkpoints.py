"""Which launches get checkpoints, and of what. The hand-off takes the first."""

from pathlib import Path
from typing import TYPE_CHECKING

from policies.config.launch_policy import LaunchPolicy
from policies.sandbox.reach import Reach
from policies.world import World, abbreviate
from supervisor.checkpoints.history import INTERVAL_SECONDS, INTERVAL_VARIABLE, interval_in
from supervisor.planner.launch import Launch
from supervisor.sandbox.features.feature import Confinement
from supervisor.sandbox.git_rules import git_directories
from supervisor.sandbox.real_paths import RealPaths
from supervisor.sandbox.resolution import layer_of, repository_of

if TYPE_CHECKING:
    from supervisor.base.plans import CheckpointPlan


def checkpoints_for(
    launch: Launch, policy: LaunchPolicy, confinement: Confinement | None
) -> "tuple[CheckpointPlan | None, list[str]]":
    """The plan, and what the user must be told."""
    reach = confinement.reach if confinement else None
    if not (launch.is_role and policy.rules.checkpoints) or launch.spec_out or "gate" in launch.invocation:
        return None, []
    world, real = launch.world, RealPaths(launch.world)
    workspace = real.of(launch.workspace)
    if reach and not _can_write(reach, workspace):
        return None, []
    state = real.of(world.state)
    if real.of(world.home).is_relative_to(workspace) or state.is_relative_to(workspace):
        where = abbreviate(world, workspace)
        return None, [f"no checkpoints are taken of {where}, which holds your home; start in a project's directory"]
    own, common = git_directories(world, real, workspace) or (None, None)
    tops = [workspace, common or workspace]
    absent = [path for path, rule in reach.rules.items() if rule.absent is not None] if reach else []
    plan: CheckpointPlan = {
        "store": store_for(world, workspace),
        "workspace": str(workspace),
        "git": str(common) if common else None,
        "own_git": str(own) if own else None,
        "role": launch.role_slug,
        "harness": launch.harness.name,
        "placeholders": [str(path) for path in absent if any(map(path.is_relative_to, tops))],
        "harness_settings": list(reach.project_settings) if reach else [],
    }
    if (given := world.variable(INTERVAL_VARIABLE)) and not interval_in(given):
        return plan, [f"{INTERVAL_VARIABLE} is no whole number of seconds, so {INTERVAL_SECONDS} applies; correct it"]
    return plan, []


def store_for(world: World, workspace: Path) -> str:
    """All the worktrees of a repository have the same one."""
    real = RealPaths(world)
    return str(real.of(world.state) / "checkpoints" / layer_of(world, real, repository_of(world, real, workspace)).name)


def _can_write(reach: Reach, workspace: Path) -> bool:
    """A grant may open a part of a read-only workspace."""
    beneath = [rule for path, rule in reach.rules.items() if path.is_relative_to(workspace)]
    return any(rule.access == "write" for rule in (reach.rule_for(workspace), *beneath))
