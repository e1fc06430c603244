"""The user's approval of the org's MCP servers. It holds on the whole machine, until what a server runs changes."""

from dataclasses import dataclass

from policies.mcp.inventory import Entry
from policies.membership import read_membership
from policies.world import World
from supervisor.config.org_file import membership_lock, org_path, store_membership
from supervisor.config.trust import TrustRequest
from supervisor.mcp.team_servers import approval_of, review_of, team_servers


@dataclass(frozen=True)
class WaitingServer:
    world: World
    name: str
    entry: Entry

    @property
    def lines(self) -> list[str]:
        first, *rest = review_of(self.entry)
        return [f"{self.name} {first}", *(f"  {line}" for line in rest)]

    def request(self) -> TrustRequest:
        return TrustRequest("team-server", org_path(self.world), self.lines, False, self.lines)

    def approve(self) -> None:
        """Approve what was shown, whatever a pull has brought since."""
        with membership_lock(self.world):
            if membership := read_membership(self.world.unrecorded()):
                approved = {**membership.approved, self.name: approval_of(self.entry)}
                store_membership(self.world, membership._replace(approved=approved))


def waiting_servers(world: World) -> list[WaitingServer]:
    return [WaitingServer(world, name, entry) for name, entry in team_servers(world).waiting.items()]
