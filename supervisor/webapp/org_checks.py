"""What the server checks of a document beyond its form: that all it hands out and names exists."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from policies.config.findings import team_mistakes
from policies.config.layers import ConfigLayer, layer_of
from policies.config.team import team_entries, team_in
from policies.errors import BadInput, BadValue, did_you_mean
from policies.roles.roster import Roster
from policies.world import World
from supervisor.config.limit_checks import reach_mistakes
from supervisor.mcp.team_servers import literal_secret_in
from supervisor.roles.roster import own_roster, team_roster
from supervisor.sync.packages import fetched, place_of
from supervisor.webapp.database import Database
from supervisor.webapp.machines import roles_on_machines
from supervisor.webapp.stored_configs import org_revision

_REMEDY = "correct it, or first add its package under Team"


class OrgCatalog:
    """The org's packages, which the server fetches too, and the roles that anybody has."""

    def __init__(self, world: World, database: Database) -> None:
        self.world, self._database = world.unrecorded(), database
        self._folder = database.path.absolute().parent / "packages"

    def roots(self, org: ConfigLayer) -> list[Path]:
        return [self._folder / place_of(package) for package in team_in(org.values).packages]

    def roster(self, org: ConfigLayer) -> Roster:
        """Packages are fetched only if they are not here, as after the database was moved."""
        if all(root.is_dir() for root in self.roots(org)):
            return team_roster(self.world, self.roots(org))
        return fetched(self.world, team_in(org.values).packages, self._folder)

    def offered_roles(self, org: ConfigLayer) -> list[str]:
        """Those that every member has. No page waits for a fetch to list them."""
        here = [root for root in self.roots(org) if root.is_dir()]
        with contextlib.suppress(BadInput):
            return list(team_roster(self.world, here).roles)
        return []

    def check(self, before: ConfigLayer, after: ConfigLayer, *, may_fetch: bool) -> None:
        """Fail on a mistake that `after` adds. One that was there must not block the save that mends another."""
        for mistake in sorted(set(team_mistakes(after)) - set(team_mistakes(before))):
            raise BadInput(f"org: {mistake}")
        if _checked_part(before) == _checked_part(after):
            return
        if not (may_fetch or all(root.is_dir() for root in self.roots(after))):
            return
        roster = fetched(self.world, team_in(after.values).packages, self._folder)
        known = set()
        with contextlib.suppress(BadInput):
            earlier = team_roster(self.world, [root for root in self.roots(before) if root.is_dir()])
            known = set(self._mistakes(before, earlier))
        for key, problem in self._mistakes(after, roster):
            if (key, problem) not in known:
                raise BadValue(f"org: {key}: {problem}", key, problem)

    def check_roles(self, before: ConfigLayer, after: ConfigLayer, *, may_fetch: bool) -> None:
        """For a user's or a workspace's document: fail on an added role that nobody has."""
        if added := [name for name in _roles_in(after) if name not in _roles_in(before)]:
            org = layer_of("org", org_revision(self._database).document)
            if may_fetch or all(root.is_dir() for root in self.roots(org)):
                for problem in self._unknown_roles(added, self.roster(org)):
                    problem += "; correct it, or run acompose config pull on a machine that has it"
                    raise BadValue(f"{after.scope}: launch.roles: {problem}", "launch.roles", problem)

    def _mistakes(self, org: ConfigLayer, roster: Roster) -> Iterator[tuple[str, str]]:
        named = {"launch.roles": _roles_in(org)}
        for name, entry in team_entries(org.values).items():
            place = f"team.mcpServers.{name}"
            named[f"{place}.x-aos.roles"] = [*entry.scope.roles, *entry.scope.tools]
            if key := literal_secret_in(entry):
                yield f"{place}.{key}", "holds a secret, which every member could read; write ${NAME} in its place"
            for mistake in reach_mistakes({"allow": entry.scope.allow}, "x-aos"):
                yield f"{place}.x-aos.allow", mistake.partition(": ")[2]
        for key, names in named.items():
            yield from ((key, f"{problem}; {_REMEDY}") for problem in self._unknown_roles(names, roster))

    def _unknown_roles(self, names: list[str], roster: Roster) -> Iterator[str]:
        if not (lacking := [name for name in names if not roster.slug_for(name)]):
            return
        others = roles_on_machines(self._database)
        with contextlib.suppress(BadInput, OSError):
            others |= own_roster(self.world).roles.keys()
        for name in lacking:
            if name.lower() not in others:
                yield f"nobody has the role {name!r}{did_you_mean(name, {*roster.roles, *others})}"


def _roles_in(layer: ConfigLayer) -> list[str]:
    return layer.values.get("launch", {}).get("roles") or []


def _checked_part(org: ConfigLayer) -> object:
    team = team_in(org.values)
    return _roles_in(org), team.packages, team.mcp_servers
