"""The grants `port:N` and `clipboard`. The keeper carries each across, so neither opens a socket to the seat."""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from policies.errors import BadInput
from policies.sandbox import domains
from policies.sandbox.grants import PORT_PREFIX, ports_in
from policies.world import World
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.feature import Confinement, Feature

_STAND_INS = Path(__file__).parents[1] / "clipboard_programs"


class Ports(Feature):
    def apply(self, builder: ReachBuilder) -> None:
        for port in set(ports_in(builder.terms.allow)).intersection(domains.listening_ports(builder.terms.network)):
            raise BadInput(f"{PORT_PREFIX}{port} is where the seat finds its proxy or a port of yours; use another")

    def for_the_model(self, confinement: Confinement) -> Iterator[str]:
        if confinement.reach.network is not None:
            yield f"The user can reach a server of yours only on a port that is granted, as `{PORT_PREFIX}3000`."


class Clipboard(Feature):
    """The stand-ins are there without the grant too, so that it can be given while the seat runs."""

    def variables(self, world: World, confinement: Confinement) -> Mapping[str, str]:
        has_clipboard = world.variable("WAYLAND_DISPLAY") or world.variable("DISPLAY")
        if not has_clipboard or "desktop" in confinement.reach.grants:
            return {}
        return {"PATH": f"{_STAND_INS}:{world.variable('PATH') or os.defpath}", "AGENT_COMPOSE_PYTHON": sys.executable}

    def for_the_model(self, confinement: Confinement) -> Iterator[str]:
        if "clipboard" in confinement.reach.grants:
            yield "`xclip -selection clipboard -t image/png -o > FILE` saves the image that the user has copied."
