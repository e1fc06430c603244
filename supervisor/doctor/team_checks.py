"""`doctor`'s check of a machine that has joined a team."""

import contextlib
import time
from collections.abc import Iterator

from policies.errors import BadInput
from policies.membership import pull_stamp, read_membership
from policies.world import World
from supervisor.audit.wording import duration
from supervisor.doctor.config_checks import server_findings
from supervisor.doctor.finding import Finding
from supervisor.mcp.location import inventory_path, load_inventory
from supervisor.mcp.team_servers import APPROVE, servers_of, team_servers
from supervisor.planner.steps.team import require_recent_pull
from supervisor.roles.roster import displaced_roles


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
        cause, _, remedy = detail.partition("; ")
        yield Finding("warn", cause, remedy or "run `agent-compose config pull`")
    for name in servers_of(world, membership).waiting:
        yield Finding("warn", f"the org's server {name} waits for your approval", f"run `{APPROVE}`")
    yield from handed_out(world)


def handed_out(world: World) -> Iterator[Finding]:
    """What this machine lacks for the org's servers, and which of the user's own servers and roles are displaced."""
    approved, path, displaced = team_servers(world).approved, inventory_path(world), []
    yield from server_findings(world, path, approved, "your org's config", are_own=False)
    with contextlib.suppress(BadInput, OSError):  # other checks report a file that does not load
        displaced += [f"server {name}" for name in load_inventory(world, path) if name in approved]
    with contextlib.suppress(BadInput, OSError):
        displaced += [f"role {slug}" for slug in displaced_roles(world)]
    for what in displaced:
        yield Finding("warn", f"the org's {what} is used in place of yours", "rename yours to keep both")
