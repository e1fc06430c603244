"""The user's own shell as a harness, to see what a seat sees. Its role is in $AGENT_COMPOSE_SESSION_HOME."""

from harness_adapters.protocol import Adapter, Personal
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

    def binary(self, world: World) -> str:
        return world.variable("SHELL") or "/bin/sh"

    def personal(self, world: World) -> Personal:
        return Personal((world.home / ".agents/AGENTS.md",), (world.home / ".agents/skills",))


ADAPTER = Shell()
