"""Codex."""

from harness_adapters.protocol import Adapter
from policies.layouts import Layout, LoadPoints


class Codex(Adapter):
    name = "codex"
    layout = Layout(
        name,
        repo=LoadPoints("AGENTS.md", ".agents/skills"),
        home=LoadPoints(".codex/AGENTS.md", ".agents/skills"),
        cascade=True,
    )


ADAPTER = Codex()
