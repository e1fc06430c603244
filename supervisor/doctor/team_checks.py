"""`doctor`'s check of a machine that has joined a team."""

import time
from collections.abc import Iterator

from policies.membership import pull_stamp, read_membership
from policies.world import World
from supervisor.audit.wording import duration
from supervisor.doctor.config_checks import server_findings
from supervisor.doctor.finding import Finding
from supervisor.mcp.location import inventory_path
from supervisor.mcp.team_servers import APPROVE, servers_of, team_servers
from supervisor.planner.steps.team import require_recent_pull


def team(world: World) -> Iterator[Finding]:
    if not (membership := read_membership(world)):
        return
    from supervisor.sync.enrolment import lacks_packages
    from supervisor.sync.freshness import trouble_path

    require_recent_pull(world)
    pulled = world.modified(pull_stamp(world)) / 1e9
    age = f"pulled {duration(max(0, time.time() - pulled))} ago" if pulled else "never pulled"
    reports = "on" if membership.reports_since else "off"
    yield Finding("ok", f"{membership.server}: revision {membership.revision}, {age}, reports {reports}")
    if lacks_packages(world, membership):
        yield Finding("warn", "the org's packages were not fetched", "run `agent-compose config pull`")
    if trouble := world.read(trouble_path(world)):
        detail = f"the last pull or report in the background failed: {trouble.decode(errors='replace')}"
        yield Finding("warn", detail, "the next launch tries again")
    for name in servers_of(world, membership).waiting:
        yield Finding("warn", f"the org's server {name} waits for your approval", f"run `{APPROVE}`")
    yield from approved_servers(world)


def approved_servers(world: World) -> Iterator[Finding]:
    """What this machine lacks for the org's servers, such as a variable or a program."""
    approved = team_servers(world).approved
    return server_findings(world, inventory_path(world), approved, "your org's config", are_own=False)
