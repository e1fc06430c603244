"""The user's own shell as a harness, to see what a seat sees. Its role is in $AGENT_COMPOSE_SESSION_HOME."""

from collections.abc import Sequence

from harness_adapters.protocol import Adapter, Arguments, Belongings, Footprint, Grammar, Personal, Seat, Setup
from policies.mcp.servers import FoundServer, SeatServer
from policies.roles.layouts import Layout, LoadPoints
from policies.world import World


class Shell(Adapter):
    name = "shell"
    layout = Layout(
        name,
        repo=LoadPoints("AGENTS.md", ".agents/skills"),
        home=LoadPoints(".agents/AGENTS.md", ".agents/skills"),
    )
    uses_mcp = False
    grammar = Grammar()

    def binary(self, world: World) -> str:
        return world.variable("SHELL") or "/bin/sh"

    def personal(self, world: World) -> Personal:
        return Personal((world.home / ".agents/AGENTS.md",), (world.home / ".agents/skills",))

    def own_servers(self, world: World) -> list[FoundServer]:
        return []

    def belongings(self, world: World) -> Belongings:
        return Belongings((), (), (), (), (), is_complete=True)

    def footprint(self, world: World, arguments: Arguments) -> Footprint:
        personal = self.personal(world)
        return Footprint(reads=(*personal.instructions, *personal.skills))

    def home_setup(self, seat: Seat) -> Setup:
        return Setup()

    def scope(self, seat: Seat, servers: Sequence[SeatServer]) -> Setup:
        return Setup()

    def with_note(self, seat: Seat, setup: Setup, note: str) -> Setup:
        return setup


ADAPTER = Shell()
