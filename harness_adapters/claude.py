"""Claude Code."""

from harness_adapters.protocol import Adapter
from policies.layouts import Layout, LoadPoints


class Claude(Adapter):
    name = "claude"
    layout = Layout(
        name,
        repo=LoadPoints("CLAUDE.md", ".claude/skills"),
        home=LoadPoints(".claude/CLAUDE.md", ".claude/skills"),
        cascade=True,
    )


ADAPTER = Claude()
