"""The rules of one seat's reach, while the features add to them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from harness_adapters.protocol import Footprint
from policies.errors import BadInput
from policies.sandbox.reach import Rule, ancestors
from policies.sandbox.terms import Terms
from policies.world import World
from supervisor.sandbox.real_paths import RealPaths


class SeatContents(NamedTuple):
    """What the seat's harness and servers bring to the decision."""

    harness: str | None
    footprint: Footprint
    staged: bool
    mcp_secrets: tuple[Path, ...]
    hosts: tuple[str, ...] = ()
    programs: tuple[Path, ...] = ()
    """Files that the selected MCP servers run."""
    needed_variables: tuple[str, ...] = ()
    other_roles_variables: tuple[str, ...] = ()
    rosters: tuple[Path, ...] = ()


def is_too_wide(world: World, real: RealPaths, path: Path) -> bool:
    home = real.of(world.home)
    return path == home or path in ancestors(home) or str(path) == "/tmp"


def writable_rule(world: World, given: Path, reason: str, real: RealPaths | None = None) -> Rule:
    real = real or RealPaths(world)
    if is_too_wide(world, real, path := real.of(given)):
        raise BadInput(
            f"making {path} writable would open everything in it; "
            "start in a project's own directory and grant only what is needed, or use --sandbox off"
        )
    return Rule(path, "write", reason)


class ReachBuilder:
    """At one path a later rule replaces an earlier one."""

    def __init__(self, world: World, workspace: Path, terms: Terms, contents: SeatContents) -> None:
        self.world = world
        self.workspace = workspace
        self.terms = terms
        self.contents = contents
        self.real = RealPaths(world)
        self.rules: dict[Path, Rule] = {}
        self.hidden_variables: set[str] = set()
        self.kept_variables: set[str] = set()
        """These stay even if something else would hide them."""
        self.hosts: list[str] = []
        """What a limited network has to reach beside its list."""
        self.project_settings: list[str] = []
        # Also a read-only workspace, which other seats write.
        self._seats_places = {workspace, *(self.real.of(Path(each)) for each in terms.allow if each.startswith("/"))}

    def write(self, given: Path, reason: str) -> Path | None:
        """Make a path writable and return its real form. None if a link that a seat could have made leads there."""
        path = self.real.of(given)
        if any(self._seats_places.intersection(link.parents) for link in self.real.links_to(given)):
            holds = next((self.rules[up] for up in (path, *path.parents) if up in self.rules), None)
            return path if holds and holds.access == "write" else None
        self.rules[path] = writable_rule(self.world, path, reason, self.real)
        self._seats_places.add(path)
        return path

    def pin(self, rule: Rule) -> None:
        path = self.real.of(rule.path)
        self._pin_links(rule.path, rule.reason)
        if path not in self.rules or self.rules[path].access in ("write", "pinned"):
            # The seat would read its copy of whatever a link names, and the keeper would write there.
            self.rules[path] = rule._replace(path=path, own_copy=rule.own_copy and path == rule.path)

    def _pin_links(self, given: Path, reason: str) -> None:
        """Pin every link on the way to a path, so that a seat cannot redirect it before the next launch."""
        for link in self.real.links_to(given):
            self.rules.setdefault(link, Rule(link, "pinned", reason))

    def hide(self, paths: Iterable[Path], reason: str, remedy: str, explicit: bool = False) -> None:
        for given in paths:
            path = self.real.of(given)
            if not explicit and (is_too_wide(self.world, self.real, path) or os.fspath(path) == "/run"):
                continue  # a variable that names a whole home or /tmp is no credential
            self._pin_links(given, reason)
            absent = self.rules[path].absent if path in self.rules else None  # a pin's, which the hide replaces
            self.rules[path] = Rule(path, "hidden", reason, remedy, explicit, absent)
