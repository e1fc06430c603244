"""Starting the process that pulls and reports for a machine that has joined a team. No launch waits for it."""

import os
import sys
import time

from supervisor.base.environment import home_of
from supervisor.base.system import reap
from supervisor.base.users_programs import environment_outside

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.plans import Plan, TeamPlan

PULL_INTERVAL_SECONDS = 15 * 60


def pulled_within(stamp: str | os.PathLike[str], seconds: float) -> bool:
    """Whether the last pull is that recent. One in the future, as after the clock was set back, is not."""
    try:
        return -60 < time.time() - os.stat(stamp).st_mtime < seconds
    except OSError:
        return False


def is_overdue(team: "TeamPlan") -> bool:
    """Whether the last pull is older than the org allows."""
    return team["max_age_seconds"] is not None and not pulled_within(team["stamp"], team["max_age_seconds"])


def pull_interval(max_age_seconds: float | None) -> float:
    return min(PULL_INTERVAL_SECONDS, max_age_seconds / 2) if max_age_seconds else PULL_INTERVAL_SECONDS


def start_upkeep(plan: "Plan", env: dict[str, str], *, in_any_case: bool = False) -> None:
    """Start it if there is something to report or the last pull is old."""
    team, sandbox = plan["team"], plan["record"]["sandbox"]
    if not team:
        return
    if not (in_any_case or team["reports"]) and pulled_within(team["stamp"], pull_interval(team["max_age_seconds"])):
        return
    if child := os.fork():  # so that the caller loads no library, and is left no child to reap
        reap(child)
        return
    try:
        import subprocess

        # It runs git, and trusts certificates, outside the sandbox, so nothing that a seat can write may choose those.
        places = [plan["record"]["workspace"], *([] if sandbox["backend"] == "off" else sandbox["writable"])]
        own = environment_outside(env, [place for place in places if not f"{home_of(env)}/".startswith(f"{place}/")])
        own["HOME"] = home_of(env)
        argv, quiet = [sys.executable, "-I", "-m", "supervisor.sync.upkeep"], subprocess.DEVNULL
        subprocess.Popen(argv, env=own, cwd="/", stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    finally:
        os._exit(0)
