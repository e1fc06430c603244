"""The harnesses' own files: open for the seat's harness and for granted ones, closed for the rest."""

from pathlib import Path

from harness_adapters import HARNESSES, footprint_of_other
from policies.sandbox.reach import Copy, Rule
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.feature import Feature


class Harnesses(Feature):
    def apply(self, builder: ReachBuilder) -> None:
        own = builder.contents
        footprints = {
            name: own.footprint
            if name == own.harness
            else footprint_of_other(builder.world, name, name in builder.terms.allow)
            for name in HARNESSES
        }
        opened = {name: each for name, each in footprints.items() if name == own.harness or name in builder.terms.allow}
        closed = {name: each for name, each in footprints.items() if name not in opened}
        for name, footprint in closed.items():
            for path in footprint.writable:
                builder.pin(Rule(path, "pinned", f"your {name} set-up"))
            builder.hide(footprint.logins, f"your {name} login", f"--allow {name}")
        for name, footprint in opened.items():
            for path in footprint.writable:
                builder.write(path, f"{name}'s login and history, or a directory that you gave it")
            for path in footprint.pinned:
                stand_in = footprint.stand_in(path)
                # The keeper removes on sight, and what is there already is the user's.
                is_users = stand_in == "remove" and builder.world.kind(path) != "absent"
                builder.pin(Rule(path, "pinned", f"your own {name} set-up", absent=None if is_users else stand_in))
            builder.vouched_for.update(builder.real.place_of(path) for path in footprint.reads)
            for path in footprint.reads:
                _show_with_links(builder, path, f"your {name} set-up")
            for path, data in footprint.copies.items():
                _replace(builder, path, data, f"your {name} settings, less their MCP servers")
        for name, footprint in (closed | opened).items():
            if name in closed or (name == builder.contents.harness and builder.contents.staged):
                builder.hide(footprint.server_secrets, f"{name}'s own MCP servers and their secrets", "--allow PATH")
        builder.hidden_variables.update(own.other_roles_variables, *(each.variables for each in closed.values()))
        builder.kept_variables.update(own.needed_variables, *(each.variables for each in opened.values()))
        builder.hosts += [*own.hosts, *(host for each in opened.values() for host in each.hosts)]
        builder.project_settings += [name for each in footprints.values() for name in each.project_settings]


def _replace(builder: ReachBuilder, path: Path, data: bytes, reason: str) -> None:
    real = builder.through_trusted_links(path) if builder.kind(path) == "file" else None
    if real and builder.rule_around(real).access not in ("write", "hidden"):
        builder.copies[real] = Copy(data, 0o600)
        builder.rules[real] = Rule(real, "filtered", reason, "--allow read:PATH")


def _show_with_links(builder: ReachBuilder, path: Path, reason: str, depth: int = 1) -> None:
    """People link single skills, commands and rules from elsewhere."""
    builder.show(path, reason)
    if depth and builder.kind(path) == "directory":
        for name, kind in builder.world.entries(path).items():
            if kind == "link":
                _show_with_links(builder, path / name, reason, depth - 1)
