"""What a seat's harness and model provider need from its sandbox, and get unasked."""

import contextlib
import os
from collections.abc import Container, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from harness_adapters.protocol import Arguments, Footprint
from policies.config.launch_policy import LaunchPolicy
from policies.errors import BadInput, Failure
from policies.mcp.inventory import Entry
from policies.sandbox.terms import Terms
from supervisor.host.cascade import Cascade
from supervisor.mcp.location import inventory_path, load_inventory, secret_places
from supervisor.mcp.selection import Selection
from supervisor.mcp.team_servers import team_servers
from supervisor.mcp.workspace_code import is_setting
from supervisor.planner.launch import Launch
from supervisor.planner.servers import selection_if_readable
from supervisor.sandbox.builder import SeatContents
from supervisor.sandbox.git_rules import git_directories
from supervisor.sandbox.real_paths import RealPaths
from supervisor.storage.atomic import make_private_directory
from supervisor.storage.state import name_for

# A server's definition may mention these, and no seat can do without them.
_ORDINARY_VARIABLES = {"HOME", "PATH", "PWD", "SHELL", "TERM", "TMPDIR", "USER", "LOGNAME", "LANG", "TZ"}


class Needs(NamedTuple):
    footprint: Footprint
    given_directories: tuple[str, ...]
    """Those that the caller gave the harness, which count as `--allow`."""
    hosts: tuple[str, ...]
    """Those of the remote servers that the harness connects to by itself."""
    servers_variables: tuple[str, ...]
    """Those that the inventory's definitions refer to."""
    grants: Mapping[str, str]
    """Each grant, and who needs it."""
    notices: tuple[str, ...]

    def contents(self, launch: Launch, terms: Terms) -> SeatContents:
        return self.without_harness(launch)._replace(
            harness=_harness_with_login(launch, terms, self.footprint),
            footprint=self.footprint,
            staged=launch.stages_home,
            hosts=self.hosts,
            programs=(launch.path(command),) if "/" in (command := launch.program) else (),
            commands=self.footprint.runs,
        )

    def without_harness(self, launch: Launch) -> SeatContents:
        """What a seat and its servers have in common."""
        rosters = {origin.root for origin in launch.roster.origins.values()} if launch.is_role else ()
        return SeatContents(
            harness=None,
            footprint=Footprint(),
            staged=False,
            mcp_secrets=tuple(secret_places(launch.world)),
            servers_variables=self.servers_variables,
            rosters=tuple(sorted(rosters)),
            repositories=launch.repositories,
            given_repositories=launch.given_repositories,
            operating_repositories=launch.operating_repositories,
        )


def needs_of(launch: Launch, policy: LaunchPolicy) -> Needs:
    inventory: dict[str, Entry] = {}
    with contextlib.suppress(BadInput):  # `mcp-scope` reports one that cannot be read
        inventory = load_inventory(launch.world, inventory_path(launch.world)) if launch.is_role else {}
        team = team_servers(launch.world)
        inventory = team.waiting | inventory | team.approved
    selection = selection_if_readable(launch, policy) or Selection("")
    direct = (urlsplit(each.url) for each in selection.servers if each.url and selection.terms[each.name].is_direct)
    hosts = tuple(place.netloc.rpartition("@")[2] for place in direct)
    footprint, given = _footprint(launch)
    footprint = footprint._replace(reads=(*footprint.reads, *_imported_instructions(launch)))
    withheld = _grant_no_longer_earned(launch, footprint)
    grants = {grant: "the model provider" for grant in footprint.grants if grant not in withheld}
    variables = _servers_variables(launch, inventory, {server.name for server in selection.servers})
    return Needs(footprint, given, hosts, variables, grants, tuple(withheld.values()))


def _servers_variables(launch: Launch, inventory: Mapping[str, Entry], selected: Container[str]) -> tuple[str, ...]:
    """A path or a switch that one of the seat's own servers refers to, such as JAVA_HOME, stays the seat's too."""
    named = {(name, server in selected) for server, entry in inventory.items() for name in entry.variables}
    shared = {name for name, is_selected in named if is_selected and is_setting(launch.world.variable(name) or "")}
    closed = {name for name, _ in named} - shared - _ORDINARY_VARIABLES
    return tuple(sorted(name for name in closed if not name.startswith("XDG_")))


def _imported_instructions(launch: Launch) -> list[Path]:
    with contextlib.suppress(Failure, OSError):  # `operating-base` reports a source that cannot be read
        if launch.adapter and (host := launch.host):
            return list(Cascade.of(launch.world, host).imported_files(launch.adapter.name))
    return []


def _footprint(launch: Launch) -> tuple[Footprint, tuple[str, ...]]:
    """The harness's own footprint, and the directories that the caller gave it."""
    world = launch.world
    if not launch.adapter:
        return Footprint(), ()
    usual = launch.adapter.footprint(world.unrecorded(), Arguments())
    own = usual.writable
    for directory in (*own, *usual.made) if not launch.dry_run and not launch.nested_in else ():
        if not os.path.lexists(directory):  # a first login needs somewhere to go
            with contextlib.suppress(OSError):  # such as a disk that is unplugged, which the harness reports itself
                make_private_directory(directory)
            world.forget(directory)
    footprint = launch.adapter.footprint(world, launch.arguments)
    extra = [path for path in footprint.writable if path not in own and not path.is_relative_to(launch.workspace)]
    # A linked worktree's git directory is as open or as closed as the workspace.
    git = (extra and git_directories(world, RealPaths(world), launch.workspace)) or ()
    given = tuple(str(path) for path in extra if not any(map(path.is_relative_to, git)))
    return footprint._replace(writable=tuple(path for path in footprint.writable if path in own)), given


def _grant_no_longer_earned(launch: Launch, footprint: Footprint) -> dict[str, str]:
    """The grant, with a line for the user, that a seat could otherwise earn by removing a login from its file."""
    if not footprint.unless_filed:
        return {}
    grant, login = footprint.unless_filed
    seen = launch.world.state / "filed-logins" / name_for((launch.harness.name, login))
    if grant not in footprint.grants and not launch.dry_run:
        (make_private_directory(seen.parent) / seen.name).touch(0o600)
    if launch.world.kind(seen) == "absent" or grant not in footprint.grants:
        return {}
    return {grant: f"{login} has left {launch.harness.name}'s own files; if you moved it, add --allow {grant}"}


def _harness_with_login(launch: Launch, terms: Terms, footprint: Footprint) -> str | None:
    """A child gets no login that is closed to its parent."""
    name, world = launch.adapter.name if launch.adapter else None, launch.world
    if not launch.parent or name == launch.parent["harness"] or name in terms.allow:
        return name
    if any(world.kind(path) != "absent" for path in footprint.logins) or any(map(world.variable, footprint.variables)):
        raise BadInput(f"{name}'s login is closed to the parent seat; launch the parent with --allow {name}")
    return None
