"""The harnesses' own files: open for the seat's harness and for granted ones, closed for the rest."""

import contextlib
from functools import partial
from pathlib import Path

from harness_adapters import HARNESSES, footprint_of_other
from policies.sandbox.reach import EVERYTHING_ELSE, Copy, Rule, ancestors
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.feature import Feature
from supervisor.sandbox.features.variables import stays_out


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
                _leave_out_if_moved(builder, path, name)
            builder.hide(footprint.logins, f"your {name} login", f"--allow {name}")
        for name, footprint in opened.items():
            for path in footprint.writable:
                builder.write(path, f"{name}'s login and history, or a directory that you gave it")
            for path in footprint.pinned:
                stand_in = footprint.stand_in(path)
                # The keeper removes on sight, and what is there already is the user's.
                is_users = stand_in == "remove" and builder.world.kind(path) != "absent"
                builder.pin(Rule(path, "pinned", f"your own {name} set-up", absent=None if is_users else stand_in))
            pins = set(footprint.pinned)
            always_pinned = [path for path in footprint.reads if not pins.isdisjoint((path, *ancestors(path)))]
            builder.vouched_for.update(map(builder.real.place_of, always_pinned))
            for path in footprint.reads:
                _show_with_links(builder, path, f"your {name} set-up")
            for path, copy in footprint.copies.items():
                if (data := copy(partial(stays_out, builder.terms)) if callable(copy) else copy) is not None:
                    _replace(builder, path, data, f"your {name} settings, less their MCP servers and others' secrets")
        for name, footprint in (closed | opened).items():
            if name in closed or (name == builder.contents.harness and builder.contents.staged):
                builder.hide(footprint.server_secrets, f"{name}'s own MCP servers and their secrets", "--allow PATH")
        reason = f"this seat has its own copy of {own.harness}'s settings, less what is not this repository's"
        builder.hide(own.footprint.private_settings, reason, "--allow PATH")
        builder.hidden_variables.update(own.servers_variables, *(each.variables for each in closed.values()))
        builder.kept_variables.update(*(each.variables for each in opened.values()))
        builder.hosts += [*own.hosts, *(host for each in opened.values() for host in each.hosts)]
        builder.project_settings += [name for each in footprints.values() for name in each.project_settings]


def _leave_out_if_moved(builder: ReachBuilder, path: Path, harness: str) -> None:
    """Outside the home, another harness's directory would be readable, with every project's conversations."""
    real = builder.real.of(path)
    if builder.rule_around(real) == EVERYTHING_ELSE and not builder.is_too_wide(real):
        builder.rules[real] = Rule(real, "absent", f"your {harness} conversations", f"--allow {harness}")


def _replace(builder: ReachBuilder, path: Path, data: bytes, reason: str) -> None:
    real = builder.through_trusted_links(path) if builder.kind(path) == "file" else None
    if real and builder.rule_around(real).access not in ("write", "hidden"):
        builder.copies[real] = Copy(data, 0o600)
        builder.rules[real] = Rule(real, "filtered", reason, "--allow read:PATH")


def _show_with_links(builder: ReachBuilder, path: Path, reason: str, depth: int = 2) -> None:
    """People link single skills, commands and rules from elsewhere, and some dotfile managers link every file."""
    builder.show(path, reason)
    real = builder.through_trusted_links(path) if depth and builder.kind(path) == "directory" else None
    if real is None or builder.is_too_wide(real) or real.is_relative_to(builder.workspace):
        return
    with contextlib.suppress(OSError):
        for name, kind in builder.world.entries(path, (".git",)).items():
            if kind == "link" or (kind == "directory" and depth > 1):
                _show_with_links(builder, path / name, reason, depth - 1)
