"""The `workspace-context` step: what a seat is told of the resolved config."""

from collections.abc import Sequence

from harness_adapters.protocol import Adapter
from policies.config.resolver import resolve
from policies.errors import BadInput
from policies.world import World
from supervisor.config.files import config_files


class PartialContext(BadInput):
    """A file is unreadable. `text` is what the other scopes say, which the seat must still get."""

    def __init__(self, problem: str, text: str) -> None:
        super().__init__(problem)
        self.text = text


def workspace_context(
    world: World, adapter: Adapter | None, servers: Sequence[str] | None, role_skills: Sequence[str]
) -> str:
    """Markdown for the seat's instructions; empty with no config. `servers` is None if they are unknown."""
    found = config_files(world)
    text = ""
    if layers := found.layers():
        # A launch with no config files defines no models.
        from policies.config.prompt import render
        from supervisor.config.index.capabilities import capabilities

        config = resolve(layers).config
        text = render(config, capabilities(world, found, config, adapter, servers, role_skills))
    for problem in found.problems():
        raise PartialContext(problem, text)
    return text
