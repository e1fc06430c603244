"""What having joined a team adds to the `policy` step and to the plan."""

import contextlib
from typing import TYPE_CHECKING

from policies.errors import BadInput, Failure
from policies.membership import pull_stamp, read_membership
from policies.world import World
from supervisor.base.team_upkeep import is_overdue
from supervisor.planner.launch import Launch

if TYPE_CHECKING:
    from supervisor.base.plans import TeamPlan


def team_plan(world: World) -> "TeamPlan | None":
    with contextlib.suppress(BadInput, OSError):  # `policy` reports it
        if membership := read_membership(world):
            hours, reports = membership.max_age_hours, bool(membership.reports_since)
            return {"stamp": str(pull_stamp(world)), "max_age_seconds": hours and hours * 3600, "reports": reports}
    return None


def with_org_file_restored(launch: Launch) -> tuple[str, ...]:
    """Returns a line for the user if it had to be. A dry run writes nothing, and so is refused."""
    if launch.dry_run or not read_membership(launch.world):
        return ()
    from supervisor.config.org_file import restore_org_file

    if notice := restore_org_file(launch.world):
        launch.world.distrust()  # or every later launch would repeat the line
    return (notice,) if notice else ()


def require_recent_pull(world: World) -> None:
    if (team := team_plan(world)) and is_overdue(team):
        hours = (team["max_age_seconds"] or 0) / 3600
        raise Failure(
            f"your org's config was last pulled over {hours:g} hours ago (team.maxAgeHours); "
            "run agent-compose config pull"
        )
