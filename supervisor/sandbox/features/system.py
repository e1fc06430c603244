"""The places of the system and of this program: a private /tmp and /run, and our own install, state and policy."""

import sys
from pathlib import Path

from policies.sandbox.reach import Rule
from policies.world import World
from supervisor.base.installation import INSTALL_ROOT, PACKAGES
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.feature import Feature

# What in the state directory holds secrets or belongs to other seats.
_CLOSED_STATE = ("homes", "mcp", "seats", "secrets", "server", "dispatch", "diagnostics")


class PrivatePlaces(Feature):
    def apply(self, builder: ReachBuilder) -> None:
        for place in ("/tmp", "/run"):
            path = builder.real.of(Path(place))
            builder.rules[path] = Rule(path, "private", "each seat has its own", "--allow PATH")
        # Some people, and most test runs, keep a home or an install in one of them.
        system = ["/run/current-system", "/run/media"]
        # Resolvers listen there and look up any name, which would carry data past a limited network.
        if builder.terms.network is None:
            system += ["/run/nscd", "/etc/resolv.conf"]
        elif (settings := builder.real.of(Path("/etc/resolv.conf"))).is_relative_to("/run"):
            builder.rules[settings] = Rule(settings, "read", "the resolver's settings")
        ours = (builder.world.home, builder.world.state, INSTALL_ROOT, Path(sys.prefix), Path(sys.base_prefix))
        for path in map(builder.real.of, (*ours, *builder.contents.programs, *map(Path, system))):
            if any(map(path.is_relative_to, ("/tmp", "/run"))) and builder.world.kind(path) != "absent":
                # The resolver's file is replaced by renames, and a program needs the files beside it.
                shown = path if builder.world.kind(path) == "directory" or len(path.parts) < 4 else path.parent
                builder.rules.setdefault(shown, Rule(shown, "read", "the home, or a program that the seat runs"))


class OwnFiles(Feature):
    def apply(self, builder: ReachBuilder) -> None:
        policy = (*policy_folders(builder.world), *builder.contents.rosters)
        for path in (builder.world.state, Path(sys.prefix), Path(sys.base_prefix), *PACKAGES, *policy):
            builder.pin(Rule(path, "pinned", "agent-compose's own install, state or policy"))
        closed = (builder.world.state / name for name in _CLOSED_STATE)
        builder.hide((*closed, *builder.contents.mcp_secrets), "other seats' files and MCP secrets", "--sandbox off")


def policy_folders(world: World) -> tuple[Path, ...]:
    return world.home / ".oxagen", Path("/etc/oxagen")
