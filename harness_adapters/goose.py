"""goose."""

from harness_adapters.protocol import Adapter
from policies.layouts import Layout, LoadPoints


class Goose(Adapter):
    name = "goose"
    layout = Layout(
        name,
        repo=LoadPoints(".goosehints", ".agents/skills"),
        home=LoadPoints(".config/goose/.goosehints", ".agents/skills"),
    )


ADAPTER = Goose()
