"""The places of the system and of this program: a private /tmp and /run, and our own install, state and policy."""

import sys
from pathlib import Path

from policies.sandbox.reach import Rule
from policies.world import World
from supervisor.base.installation import INSTALL_ROOT, PACKAGES
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.feature import Feature

# What in the state directory holds secrets or belongs to other seats.
_CLOSED_STATE = (
    "homes",
    "mcp",
    "seats",
    "secrets",
    "server",
    "dispatch",
    "children",
    "diagnostics",
    "layers",
    "settings",
    "conversations",
    "checkpoints",
)
_NIX_DAEMON = Path("/nix/var/nix/daemon-socket")


class PrivatePlaces(Feature):
    def apply(self, builder: ReachBuilder) -> None:
        for place in ("/tmp", "/var/tmp", "/run"):
            path = builder.real.of(Path(place))
            builder.rules[path] = Rule(path, "private", "each seat has its own", "--allow PATH")


class SystemServices(Feature):
    """What programs need from the places that are closed. WSL keeps the resolver's settings under /mnt."""

    def apply(self, builder: ReachBuilder) -> None:
        builder.show(Path("/run/current-system"), "the system's programs")
        settings = builder.real.of(Path("/etc/resolv.conf"))
        builder.keep_links_to(Path("/etc/resolv.conf"), "the resolver's settings")
        # Resolvers listen there and look up any name, which would carry data past a limited network.
        if builder.terms.network is None:
            builder.show(Path("/run/nscd"), "the resolver")
            if builder.rule_around(settings).access == "private":
                builder.show(settings.parent, "the resolver")  # its settings are replaced by renames
        elif builder.kind(_NIX_DAEMON) == "directory":
            builder.hide([_NIX_DAEMON], "Nix's daemon downloads from any host", f"--allow {_NIX_DAEMON}")
        builder.show(settings, "the resolver's settings")


class OwnFiles(Feature):
    def apply(self, builder: ReachBuilder) -> None:
        world = builder.world
        install = (Path(sys.prefix), Path(sys.base_prefix), *PACKAGES)
        governing = [up / ".oxagen" for up in builder.workspace.parents if builder.kind(up / ".oxagen") == "directory"]
        for path in (world.state, *install, *policy_folders(world), *governing, *builder.contents.rosters):
            builder.pin(Rule(path, "pinned", "agent-compose's own install, state or policy", shown=True))
        builder.show(INSTALL_ROOT, "agent-compose's own install")
        closed = (world.state / name for name in _CLOSED_STATE)
        builder.hide((*closed, *builder.contents.mcp_secrets), "other seats' files and MCP secrets", "--sandbox off")


def policy_folders(world: World) -> tuple[Path, ...]:
    return world.home / ".oxagen", Path("/etc/oxagen")
