"""OpenCode."""

from harness_adapters.protocol import Adapter
from policies.layouts import Layout, LoadPoints


class OpenCode(Adapter):
    name = "opencode"
    layout = Layout(
        name,
        repo=LoadPoints("AGENTS.md", ".agents/skills"),
        home=LoadPoints(".config/opencode/AGENTS.md", ".agents/skills"),
    )


ADAPTER = OpenCode()
