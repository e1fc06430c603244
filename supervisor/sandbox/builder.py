"""The rules of one seat's reach, while the features add to them."""

import copy
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from harness_adapters.protocol import Footprint
from policies import IS_MACOS
from policies.errors import BadInput
from policies.sandbox.reach import EVERYTHING_ELSE, NOT_THERE, Access, Copy, Rule, ancestors
from policies.sandbox.terms import Terms
from policies.world import Kind, World
from supervisor.base import macos
from supervisor.sandbox.real_paths import RealPaths


class SeatContents(NamedTuple):
    """What the seat's harness brings to the decision."""

    harness: str | None
    footprint: Footprint
    staged: bool
    mcp_secrets: tuple[Path, ...]
    hosts: tuple[str, ...] = ()
    programs: tuple[Path, ...] = ()
    """The harness, if it is named by a path."""
    commands: tuple[str, ...] = ()
    """Command lines that the harness runs, such as its hooks."""
    settings: tuple[Path, ...] = ()
    """The user's files that the harness reads and that may hold secret values."""
    servers_variables: tuple[str, ...] = ()
    """Those that hold MCP servers' secrets."""
    rosters: tuple[Path, ...] = ()
    repositories: tuple[Path, ...] = ()
    """Those beneath the workspace's top."""
    given_repositories: tuple[Path, ...] = ()
    """Those that the host config and its `roles.kdl` files give the role."""
    operating_repositories: tuple[Path, ...] = ()
    """Those whose `roles.kdl` counts."""


def is_too_wide(world: World, real: RealPaths, path: Path) -> bool:
    home = real.of(world.home)
    shared = (home, real.of(Path("/tmp")), *map(Path, macos.user_directories() if IS_MACOS else ()))
    return any(path == each or path in ancestors(each) for each in shared)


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
        self.home = self.real.of(world.home)
        self.rules: dict[Path, Rule] = {}
        self.copies: dict[Path, Copy] = {}
        self.vouched_for: set[Path] = set()
        """Places inside writable ones that are always pinned, so that a link in them is the user's."""
        self.granted_files: set[Path] = set()
        """A grant names these, so the seat gets them with their secret values."""
        self.second_mounts: dict[Path, Path] = {}
        """Each other place at which something closed shows, and where that thing is."""
        self.windows_drives: list[Path] = []
        self._kinds: dict[Path, Kind] = {}
        self.hidden_variables: set[str] = set()
        self.kept_variables: set[str] = set()
        """These stay even if something else would hide them."""
        self.hosts: list[str] = []
        """What a limited network has to reach beside its list."""
        self.mirrors: dict[str, list[str]] = {}
        """The user's own hosts for each service, such as `@npm`."""
        self.notices: list[str] = []
        self.tokens: Mapping[str, Any] = {}
        self.token_setup: Mapping[str, Any] = {}
        self.project_settings: list[str] = []
        self.private_git: Mapping[str, Any] | None = None
        # Also a read-only workspace, which other seats write.
        self._seats_places = {workspace, *(self.real.of(Path(each)) for each in terms.allow if each.startswith("/"))}

    def afresh(self, terms: Terms) -> "ReachBuilder":
        """An empty builder for other terms. What is known of the machine is shared."""
        twin = ReachBuilder(self.world, self.workspace, terms, self.contents)
        twin.real, twin._kinds = self.real, self._kinds
        return twin

    def fork(self) -> "ReachBuilder":
        """A builder that goes on from here by itself. What is known of the machine is shared."""
        twin = copy.copy(self)
        twin.rules, twin.copies = dict(self.rules), dict(self.copies)
        return twin

    def kind(self, path: Path) -> Kind:
        """What is at a path. An absent directory stands for all beneath it, so that a warm launch checks it once."""
        if path not in self._kinds:
            is_possible = path.parent in (path, self.home) or self.kind(path.parent) == "directory"
            # What this user cannot enter, a seat cannot either.
            self._kinds[path] = self.world.kind(path) if is_possible and os.access(path.parent, os.X_OK) else "absent"
        return self._kinds[path]

    def rule_around(self, path: Path) -> Rule:
        """The rule that holds at a real path so far, leaving aside pins, which open nothing."""
        rules = filter(None, map(self.rules.get, (path, *ancestors(path))))
        return next((rule for rule in rules if rule.access != "pinned" or rule.shown), EVERYTHING_ELSE)

    def is_visible(self, path: Path) -> bool:
        return self.rule_around(path).access not in NOT_THERE

    def is_decided(self, path: Path) -> bool:
        """Whether a real path is the seat's to write, is hidden, or was granted by name."""
        rule = self.rule_around(path)
        return rule.access in ("write", "hidden") or path in self.granted_files or path.is_relative_to(self.workspace)

    def is_in_home(self, path: Path) -> bool:
        return path == self.home or self.home in ancestors(path)

    def is_too_wide(self, path: Path) -> bool:
        around = self.rules.get(path)
        return is_too_wide(self.world, self.real, path) or bool(around and around.access in ("private", "absent"))

    def through_trusted_links(self, given: Path) -> Path | None:
        """The real path, with the links to it kept for the seat. None if a seat could have made one of them."""
        for link in self.real.links_to(given):
            way = {link, *ancestors(link)}
            if not self._seats_places.isdisjoint(ancestors(link)) and self.vouched_for.isdisjoint(way):
                return None
        self.keep_links_to(given, "it leads to something that the seat uses")
        return self.real.of(given)

    def show(
        self,
        given: Path,
        reason: str,
        access: Access = "read",
        *,
        holds_programs: bool = False,
        only_file: bool = False,
    ) -> bool:
        """Put something that a seat needs where it is on the machine. Returns whether the seat can see it."""
        kind = self.kind(given)
        path = self.through_trusted_links(given) if kind == "file" or (kind == "directory" and not only_file) else None
        if path is None or self.is_too_wide(path) or self.is_decided(path):
            return False
        around = self.rule_around(path)
        # Copy-on-write is for what the bare tool could change.
        if access == "layered" and kind == "directory" and around.access != "layered" and self._is_users(path):
            self.rules[path] = Rule(path, "layered", reason, "--allow PATH", holds_programs=holds_programs)
        elif around.access in NOT_THERE:
            self.rules[path] = Rule(path, "read", reason, "--allow PATH")
        return True

    def _is_users(self, directory: Path) -> bool:
        """Root can change every directory, but only those in its home count as its own."""
        status = self.world.status(directory)
        return bool(status and status[0] == os.geteuid() and (os.geteuid() != 0 or self.is_in_home(directory)))

    def write(self, given: Path, reason: str) -> Path | None:
        """Make a path writable and return its real form. None if a link that a seat could have made leads there."""
        path = self.real.of(given)
        if any(self._seats_places.intersection(link.parents) for link in self.real.links_to(given)):
            holds = next((self.rules[up] for up in (path, *path.parents) if up in self.rules), None)
            return path if holds and holds.access == "write" else None
        self.rules[path] = writable_rule(self.world, path, reason, self.real)
        self._seats_places.add(path)
        self.keep_links_to(given, reason)
        return path

    def pin(self, rule: Rule) -> None:
        path = self.real.of(rule.path)
        (self.keep_links_to if rule.shown else self._pin_links)(rule.path, rule.reason)
        if path not in self.rules or self.rules[path].access in ("write", "pinned"):
            # The seat would read its copy of whatever a link names, and the keeper would write there.
            self.rules[path] = rule if path == rule.path else rule._replace(path=path, source=None, git_directory=None)

    def _pin_links(self, given: Path, reason: str) -> None:
        """Pin every link on the way to a path, so that a seat cannot redirect it before the next launch."""
        for link in self.real.links_to(given):
            self.rules.setdefault(link, Rule(link, "pinned", reason))

    def keep_links_to(self, given: Path, reason: str) -> None:
        """Pin them, and have them there also where the seat sees nothing else."""
        for link in self.real.links_to(given):
            if link not in self.rules or self.rules[link].access == "pinned":
                (target,) = self.world.links(link.parent, (link.name,))
                self.rules[link] = Rule(link, "pinned", reason, link_to=target)

    def hide(self, paths: Iterable[Path], reason: str, remedy: str, explicit: bool = False) -> None:
        for given in paths:
            path = self.real.of(given)
            if not explicit and (is_too_wide(self.world, self.real, path) or os.fspath(path) == "/run"):
                continue  # a variable that names a whole home or /tmp is no credential
            self._pin_links(given, reason)
            absent = self.rules[path].absent if path in self.rules else None  # a pin's, which the hide replaces
            self.rules[path] = Rule(path, "hidden", reason, remedy, explicit, absent)
