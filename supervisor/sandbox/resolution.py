"""From terms to a `Reach`: every path and variable, and why."""

import os
import sys
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from harness_adapters import HARNESSES, footprint_of_other
from harness_adapters.protocol import Footprint
from policies.errors import BadInput
from policies.sandbox.grants import GRANTS, NETWORK_PREFIX
from policies.sandbox.reach import Reach, Rule, ancestors
from policies.sandbox.terms import Terms, check_grant
from policies.world import World, expand
from supervisor.base.installation import INSTALL_ROOT, PACKAGES
from supervisor.sandbox import credentials
from supervisor.sandbox.git_rules import git_rules
from supervisor.sandbox.real_paths import RealPaths, is_shut

# What in the state directory holds secrets or belongs to other seats.
_CLOSED_STATE = ("homes", "mcp", "seats", "secrets", "server", "dispatch", "diagnostics")
_OUR_VARIABLES = ("AGENT_COMPOSE_TOKEN",)
_NOT_SEARCHED = (".git", "node_modules")


class Occupant(NamedTuple):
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


def canonical_grant(world: World, workspace: Path, word: str) -> str:
    """A grant's name, a `net:` entry, or an absolute path."""
    check_grant(word, HARNESSES)
    if word.lower() in (*GRANTS, *HARNESSES):
        return word.lower()
    return word if word.startswith(NETWORK_PREFIX) else str(expand(world, word, workspace))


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


def resolve(world: World, workspace: Path, terms: Terms, occupant: Occupant) -> Reach:
    builder = _Builder(world, workspace, terms)
    footprints = {
        name: occupant.footprint if name == occupant.harness else footprint_of_other(world, name, name in terms.allow)
        for name in HARNESSES
    }
    opened = {name: each for name, each in footprints.items() if name == occupant.harness or name in terms.allow}
    closed = {name: each for name, each in footprints.items() if name not in opened}

    # At one path a later rule replaces an earlier one.
    builder.private_places(occupant.programs)
    builder.workspace_and_git()
    builder.harnesses(opened, closed, occupant)
    builder.named_grants()
    builder.our_own(occupant)
    builder.granted_paths()
    builder.explicit_hides()

    hidden = {
        *(name for grant, each in GRANTS.items() if grant not in terms.allow for name in each.variables),
        *(name for each in closed.values() for name in each.variables),
        *occupant.other_roles_variables,
    }
    hidden -= {*occupant.needed_variables, *(name for each in opened.values() for name in each.variables)}
    hidden -= {name for grant in terms.allow.keys() & GRANTS for name in GRANTS[grant].variables}
    hosts = (*occupant.hosts, *(host for each in opened.values() for host in each.hosts))
    network = None if terms.network is None else tuple(dict.fromkeys((*terms.network, *hosts)))
    settings = tuple(name for each in footprints.values() for name in each.project_settings)
    ceilings = tuple((*entries, *hosts) for entries in terms.network_ceilings)
    variables = (*sorted(hidden), *_OUR_VARIABLES)
    reach = Reach(workspace, builder.rules, terms.allow, variables, network, settings, ceilings)
    if (around := reach.rule_for(workspace)).access == "hidden" or (
        around := reach.around(workspace)
    ).access == "hidden":
        raise BadInput(f"{workspace} is hidden ({around.reason}); start somewhere else, or use {around.remedy}")
    return _without_pointless_rules(reach)


def with_rules(world: World, reach: Reach, rules: Iterable[Rule]) -> Reach:
    """Add the seat's own places, which are known only once its home is staged."""
    real = RealPaths(world)
    added = {(path := real.place_of(rule.path)): rule._replace(path=path) for rule in rules}
    return reach._replace(rules=reach.rules | added)


def _without_pointless_rules(reach: Reach) -> Reach:
    kept = reach._replace(rules={})
    for path, rule in reach.in_order():
        around = kept.around(path)
        beneath_a_hide = around.access == "hidden" and (around.explicit or rule.access in ("pinned", "hidden"))
        opens_nothing = rule.access == "read" and around.access == "write" and not rule.explicit
        if not (beneath_a_hide or opens_nothing or (rule.access == "pinned" and around.access != "write")):
            kept.rules[path] = rule
    return kept


class _Builder:
    def __init__(self, world: World, workspace: Path, terms: Terms) -> None:
        self.world = world
        self.workspace = workspace
        self.terms = terms
        self.real = RealPaths(world)
        self.rules: dict[Path, Rule] = {}
        # Also a read-only workspace, which other seats write.
        self.seats_places = {workspace, *(self.real.of(Path(grant)) for grant in terms.allow if grant.startswith("/"))}

    def private_places(self, programs: tuple[Path, ...]) -> None:
        for place in ("/tmp", "/run"):
            path = self.real.of(Path(place))
            self.rules[path] = Rule(path, "private", "each seat has its own", "--allow PATH")
        # Some people, and most test runs, keep a home or an install in one of them.
        system = ["/run/current-system", "/run/media"]
        # Resolvers listen there and look up any name, which would carry data past a limited network.
        if self.terms.network is None:
            system += ["/run/nscd", "/etc/resolv.conf"]
        elif (settings := self.real.of(Path("/etc/resolv.conf"))).is_relative_to("/run"):
            self.rules[settings] = Rule(settings, "read", "the resolver's settings")
        ours = (self.world.home, self.world.state, INSTALL_ROOT, Path(sys.prefix), Path(sys.base_prefix))
        for path in map(self.real.of, (*ours, *programs, *map(Path, system))):
            if any(map(path.is_relative_to, ("/tmp", "/run"))) and self.world.kind(path) != "absent":
                # The resolver's file is replaced by renames, and a program needs the files beside it.
                shown = path if self.world.kind(path) == "directory" or len(path.parts) < 4 else path.parent
                self.rules.setdefault(shown, Rule(shown, "read", "the home, or a program that the seat runs"))

    def workspace_and_git(self) -> None:
        whole = Rule(self.workspace, "write", "the workspace")
        for rule in (whole, *git_rules(self.world, self.real, self.workspace)):
            if rule.access != "write":  # in a read-only workspace too, since a grant may open it
                self._pin(rule)
            elif self.terms.read_only:
                self.rules[rule.path] = Rule(rule.path, "read", "this seat's workspace is read-only", explicit=True)
            else:
                self._write(rule.path, rule.reason)

    def harnesses(self, opened: dict[str, Footprint], closed: dict[str, Footprint], occupant: Occupant) -> None:
        for name, footprint in closed.items():
            for path in footprint.writable:
                self._pin(Rule(path, "pinned", f"your {name} set-up"))
            self._hide(footprint.logins, f"your {name} login", f"--allow {name}")
        for name, footprint in opened.items():
            for path in footprint.writable:
                self._write(path, f"{name}'s login and history, or a directory that you gave it")
            for path in footprint.pinned:
                stand_in = footprint.stand_in(path)
                # The keeper removes on sight, and what is there already is the user's.
                is_users = stand_in == "remove" and self.world.kind(path) != "absent"
                self._pin(Rule(path, "pinned", f"your own {name} set-up", absent=None if is_users else stand_in))
        for name, footprint in (closed | opened).items():
            if name in closed or (name == occupant.harness and occupant.staged):
                self._hide(footprint.server_secrets, f"{name}'s own MCP servers and their secrets", "--allow PATH")

    def named_grants(self) -> None:
        # Granted ones last, since two grants can name the same socket.
        for name, grant in sorted(GRANTS.items(), key=lambda item: item[0] in self.terms.allow):
            paths = list(credentials.hidden_by(self.world, grant))
            if name not in self.terms.allow:
                self._hide(paths, grant.what, f"--allow {name}")
                continue
            for path in map(self.real.of, paths):
                self.rules[path] = Rule(path, "read", f"{grant.what}, granted by {self.terms.allow[name]}")
            for path in credentials.locate(self.world, grant.writable):
                self._write(path, f"{grant.what}, granted by {self.terms.allow[name]}")
                for file in grant.pinned:
                    self._pin(Rule(path / file, "pinned", "it names programs to run", absent=b""))
            self._hide(map(Path, grant.conceals), f"{name} cannot use it in a sandbox", "--sandbox off")

    def our_own(self, occupant: Occupant) -> None:
        policy = (*self._policy_folders(), *occupant.rosters)
        for path in (self.world.state, Path(sys.prefix), Path(sys.base_prefix), *PACKAGES, *policy):
            self._pin(Rule(path, "pinned", "agent-compose's own install, state or policy"))
        closed = (self.world.state / name for name in _CLOSED_STATE)
        self._hide((*closed, *occupant.mcp_secrets), "other seats' files and MCP secrets", "--sandbox off")

    def granted_paths(self) -> None:
        for grant, giver in self.terms.allow.items():
            # A standing grant is for every role, and must not undo the one role's read-only workspace.
            standing = self.terms.read_only and grant in self.terms.standing and not self.terms.locked
            if grant.startswith("/") and not (standing and self.real.of(Path(grant)).is_relative_to(self.workspace)):
                path = self._write(Path(grant), f"granted by {giver}")
                if path is None:
                    raise BadInput(
                        f"{grant} leads to {self.real.of(Path(grant))} through a link that a seat could have made; "
                        "grant the real path if you mean it"
                    )
                if any(path.is_relative_to(self.real.of(ours)) for ours in (self.world.state, *self._policy_folders())):
                    raise BadInput(
                        f"{grant} is agent-compose's own state or policy, which no grant opens; leave it out"
                    )
                if self.terms.read_only and self.terms.locked and path.is_relative_to(self.workspace):
                    raise BadInput(f"{grant} is in a workspace that policy makes read-only; leave it out")

    def _policy_folders(self) -> tuple[Path, ...]:
        return self.world.home / ".oxagen", Path("/etc/oxagen")

    def explicit_hides(self) -> None:
        for pattern in self.terms.hide:
            whole = expand(self.world, pattern, self.workspace)
            base = self.workspace if whole.is_relative_to(self.workspace) else Path("/")
            paths = self._matches(base, whole.relative_to(base).parts)
            self._hide(paths, f"hide: {pattern}", "a change to that rule", explicit=True)

    def _matches(self, base: Path, parts: tuple[str, ...]) -> Iterator[Path]:
        if not parts:
            yield base
        elif parts[0] == "**":
            yield from self._matches(base, parts[1:])
            for name, kind in self.world.entries(base).items():
                if kind == "directory" and name not in _NOT_SEARCHED and not is_shut(self.world, base / name):
                    yield from self._matches(base / name, parts)
        elif set(parts[0]) & set("*?["):
            for name in self.world.entries(base):
                if fnmatchcase(name, parts[0]):
                    yield from self._matches(base / name, parts[1:])
        else:
            yield from self._matches(base / parts[0], parts[1:])

    def _write(self, given: Path, reason: str) -> Path | None:
        """A link in a place that seats write may be an earlier seat's work, so it opens nothing."""
        path = self.real.of(given)
        if any(self.seats_places.intersection(link.parents) for link in self.real.links_to(given)):
            holds = next((self.rules[up] for up in (path, *path.parents) if up in self.rules), None)
            return path if holds and holds.access == "write" else None
        self.rules[path] = writable_rule(self.world, path, reason, self.real)
        self.seats_places.add(path)
        return path

    def _pin(self, rule: Rule) -> None:
        path = self.real.of(rule.path)
        self._pin_links(rule.path, rule.reason)
        if path not in self.rules or self.rules[path].access in ("write", "pinned"):
            # The seat would read its copy of whatever a link names, and the keeper would write there.
            self.rules[path] = rule._replace(path=path, own_copy=rule.own_copy and path == rule.path)

    def _pin_links(self, given: Path, reason: str) -> None:
        """Or the seat could point one elsewhere, and the next launch would protect that instead."""
        for link in self.real.links_to(given):
            self.rules.setdefault(link, Rule(link, "pinned", reason))

    def _hide(self, paths: Iterable[Path], reason: str, remedy: str, explicit: bool = False) -> None:
        for given in paths:
            path = self.real.of(given)
            if not explicit and (is_too_wide(self.world, self.real, path) or os.fspath(path) == "/run"):
                continue  # a variable that names a whole home or /tmp is no credential
            self._pin_links(given, reason)
            absent = self.rules[path].absent if path in self.rules else None  # a pin's, which the hide replaces
            self.rules[path] = Rule(path, "hidden", reason, remedy, explicit, absent)
