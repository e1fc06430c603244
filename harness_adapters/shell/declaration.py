"""What every launch knows of the shell harness, also one that does not use it."""

from harness_adapters.protocol import Belongings, Declaration
from policies.roles.layouts import Layout, LoadPoints
from policies.world import World


class ShellDeclaration(Declaration):
    name = "shell"
    layout = Layout(
        name,
        repo=LoadPoints("AGENTS.md", ".agents/skills"),
        home=LoadPoints(".agents/AGENTS.md", ".agents/skills"),
    )
    uses_mcp = False

    def belongings(self, world: World) -> Belongings:
        return Belongings(
            writable=(), logins=(), server_secrets=(), project_settings=(), variables=(), is_complete=True
        )


DECLARATION = ShellDeclaration()
