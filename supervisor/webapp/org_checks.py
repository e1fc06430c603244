"""What the server checks of the org's document beyond its form: that all it hands out and names exists."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from policies.config.findings import team_mistakes
from policies.config.layers import ConfigLayer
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

    def _mistakes(self, org: ConfigLayer, roster: Roster) -> Iterator[tuple[str, str]]:
        named = {"launch.roles": org.values.get("launch", {}).get("roles") or []}
        for name, entry in team_entries(org.values).items():
            place = f"team.mcpServers.{name}"
            named[f"{place}.x-aos.roles"] = [*entry.scope.roles, *entry.scope.tools]
            if key := literal_secret_in(entry):
                yield f"{place}.{key}", "holds a secret, which every member could read; write ${NAME} in its place"
            for mistake in reach_mistakes({"allow": entry.scope.allow}, "x-aos"):
                yield f"{place}.x-aos.allow", mistake.partition(": ")[2]
        others = roles_on_machines(self._database)
        with contextlib.suppress(BadInput, OSError):
            others |= own_roster(self.world).roles.keys()
        for key, names in named.items():
            for name in names:
                if not roster.slug_for(name) and name.lower() not in others:
                    yield key, f"nobody has the role {name!r}{did_you_mean(name, {*roster.roles, *others})}; {_REMEDY}"


def _checked_part(org: ConfigLayer) -> object:
    team = team_in(org.values)
    return org.values.get("launch", {}).get("roles"), team.packages, team.mcp_servers
