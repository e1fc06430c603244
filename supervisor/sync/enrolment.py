"""What a pull makes of the org's `team` section, and what the machine tells the server of itself."""

import contextlib
import os
import secrets
import shutil
from datetime import UTC, datetime

from policies.audit import timestamp_of
from policies.config.layers import layer_of
from policies.config.team import team_in
from policies.errors import BadInput, Failure, cause_of
from policies.mcp.inventory import SERVERS
from policies.membership import Membership, membership_path, pull_stamp, read_membership, team_folder
from policies.world import World
from supervisor.base.version import VERSION
from supervisor.config.files import holds_document
from supervisor.config.org_file import membership_lock, org_path, store_membership
from supervisor.mcp.editing import editing
from supervisor.mcp.location import inventory_path
from supervisor.mcp.team_servers import servers_of
from supervisor.roles.roster import own_roster
from supervisor.sync import packages
from supervisor.sync.protocol import CheckIn, Pulled, policy_digest
from supervisor.sync.reportable import bounded


def fetch_packages(world: World, answer: Pulled) -> tuple[str, ...]:
    """The places of the org's packages, once all are here and sound."""
    wanted = team_in(layer_of("org", answer.org.document or {}).values).packages
    if wanted:
        packages.fetched(world, wanted, team_folder(world) / "packages")
    return tuple(map(packages.place_of, wanted))


def enrol(world: World, server: str, answer: Pulled, places: tuple[str, ...] | None) -> None:
    """Note a pull, under the membership's lock. Without `places`, the last good packages stay."""
    before = None
    with contextlib.suppress(BadInput):  # a pull is the remedy for a damaged one
        before = read_membership(world)
    if not before or before.account != answer.account:
        before = Membership(server, answer.account, secrets.token_hex(12))
    values = layer_of("org", answer.org.document or {}).values
    team = team_in(values)
    servers = values["team"][SERVERS] if team.mcp_servers else {}
    now = before._replace(
        server=server,
        revision=answer.org.revision,
        document=answer.org.document,
        packages=before.packages if places is None else places,
        servers=servers,
        approved={name: seen for name, seen in before.approved.items() if name in servers},
        reports_since=(before.reports_since or timestamp_of(datetime.now(UTC))) if team.report else None,
        max_age_hours=team.max_age_hours,
    )
    store_membership(world, now)
    pull_stamp(world).touch(0o600)
    if now.packages != before.packages:  # a launch may be reading the last set
        packages.remove_others(team_folder(world) / "packages", (*now.packages, *before.packages))
    if world.kind(inventory := inventory_path(world)) == "absent":  # a launch refuses without one
        with editing(world, inventory):
            pass


def leave(world: World) -> Membership | None:
    """Forget the team. The org file goes too if it is as we wrote it."""
    if not team_folder(world).exists():
        return None
    with membership_lock(world):
        membership = read_membership(world)
        membership_path(world).unlink(missing_ok=True)
        if membership and membership.document and holds_document(world, org_path(world), membership.document):
            org_path(world).unlink()
        shutil.rmtree(team_folder(world))
    return membership


def lacks_packages(world: World, membership: Membership) -> bool:
    """Whether a fetch has failed, or its files have gone since."""
    wanted = tuple(map(packages.place_of, team_in(layer_of("org", membership.document or {}).values).packages))
    return wanted != membership.packages or not all(
        (team_folder(world) / "packages" / each).is_dir() for each in wanted
    )


def check_in_of(world: World, membership: Membership) -> CheckIn:
    troubles, roles = [], []
    if membership.document is not None and not holds_document(world, org_path(world), membership.document):
        troubles.append("Its org file is missing or altered")
    if lacks_packages(world, membership):
        troubles.append("It could not fetch the packages")
    if waiting := servers_of(world, membership).waiting:
        troubles.append(f"Not approved yet: {', '.join(waiting)}")
    try:
        roles = [name for role in own_roster(world).roles.values() for name in (role.slug, *role.aliases)]
    except (Failure, OSError) as error:
        troubles.append(f"Its roster does not load: {cause_of(error)}")
    return CheckIn(
        id=membership.machine,
        name=bounded(os.uname().nodename),
        version=VERSION,
        revision=membership.revision,
        policy=policy_digest(membership.document),
        trouble=bounded(". ".join(troubles)),
        roles=bounded(roles),
    )
