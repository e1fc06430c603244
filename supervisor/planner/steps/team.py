"""What having joined a team adds to the `policy` step and to the plan."""

import contextlib
from typing import TYPE_CHECKING

from policies.errors import BadInput, Failure
from policies.membership import pull_stamp, read_membership
from policies.world import World
from supervisor.base.team_upkeep import is_overdue
from supervisor.base.terminal import say
from supervisor.planner.launch import Launch

if TYPE_CHECKING:
    from supervisor.base.plans import TeamPlan


def team_plan(world: World) -> "TeamPlan | None":
    with contextlib.suppress(BadInput, OSError):  # `policy` reports it
        if membership := read_membership(world):
            hours, reports = membership.max_age_hours, bool(membership.reports_since)
            return {"stamp": str(pull_stamp(world)), "max_age_seconds": hours and hours * 3600, "reports": reports}
    return None


def restore_and_say(launch: Launch) -> None:
    """Restore the org file. A dry run writes nothing, and so is refused."""
    if launch.dry_run or not read_membership(launch.world):
        return
    from supervisor.config.org_file import restore_org_file

    if notice := restore_org_file(launch.world):
        launch.world.distrust()
        say(notice)  # at once, since a refused launch shows no notices


def require_packages(world: World, unknown_role: str) -> None:
    """Name a failed fetch as the likely cause that a role is unknown."""
    if membership := read_membership(world):
        from supervisor.sync.enrolment import lacks_packages

        if lacks_packages(world, membership):
            cause = f"unknown role {unknown_role!r}, and your org's packages were not fetched"
            raise Failure(f"{cause}; run agent-compose config pull")


def require_recent_pull(world: World) -> None:
    if (team := team_plan(world)) and is_overdue(team):
        hours = (team["max_age_seconds"] or 0) / 3600
        raise Failure(
            f"your org's config was last pulled over {hours:g} hour{'s' * (hours != 1)} ago (team.maxAgeHours); "
            "run agent-compose config pull"
        )
