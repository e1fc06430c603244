"""`doctor`'s checks of the files that people write. None starts a server."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from policies.errors import BadInput, Failure
from policies.mcp.inventory import Entry
from policies.roles.composition import PersonChoice
from policies.roles.host_config import host_config_path, load_host_config
from policies.roles.roster import Roster
from policies.world import World, abbreviate
from supervisor.config.policy import launch_policy
from supervisor.doctor.finding import Finding
from supervisor.host.harnesses import program_path
from supervisor.mcp.expansion import Unusable, server_from
from supervisor.mcp.location import inventory_path, load_inventory
from supervisor.mcp.masking import masked, may_hold_secret
from supervisor.mcp.selection import roles_of
from supervisor.mcp.workspace_code import exposes_a_secret
from supervisor.planner.steps.policy import host_is_external_only
from supervisor.roles.roster import current_roster, load_roster

_SCRIPT = re.compile(r"/[^:]*\.(py|[cm]?[jt]s|sh|rb|php|jar)")
# The paths in these programs' arguments are another machine's or a container's.
_RUNS_ELSEWHERE = ("ssh", "docker", "podman", "kubectl")


def host_config(world: World) -> Iterator[Finding]:
    shown = abbreviate(world, host_config_path(world))
    yield Finding("ok", shown if load_host_config(world) else f"none ({shown} is optional)")


def policy(world: World) -> Iterator[Finding]:
    notices = launch_policy(world, remember=False).notices
    yield from (
        Finding("warn", notice, "see `agent-compose trust` and `agent-compose config doctor`") for notice in notices
    )
    if not notices:
        yield Finding("ok", "read without a problem")


def roster_of_a_launch(world: World) -> Roster:
    """The roster that a launch would use: the default one if the host config is broken and does not forbid that."""
    try:
        load_host_config(world)
    except (BadInput, OSError):
        if not host_is_external_only(world):
            return load_roster(world, PersonChoice())
    return current_roster(world)


def roster(world: World) -> Iterator[Finding]:
    found = roster_of_a_launch(world)
    yield Finding("ok", f"{found.source}: {', '.join(found.roles)}")


def inventory(world: World) -> Iterator[Finding]:
    path = inventory_path(world)
    entries = load_inventory(world, path)
    try:
        known = roster_of_a_launch(world)
    except (Failure, OSError):
        pass  # the roster check reports it
    else:
        for name, entry in entries.items():
            roles_of(known, name, entry, path)
    shown = abbreviate(world, path)
    yield Finding("ok", f"{shown}: {len(entries)} server{'s' * (len(entries) != 1)}")
    if path.stat().st_mode & 0o044 and any(map(may_hold_secret, entries.values())):
        yield Finding(
            "warn", f"{shown} may hold a secret, and others can read it", f"chmod 600 {shlex.quote(str(path))}"
        )
    yield from server_findings(world, path, entries, shown)


def server_findings(
    world: World, path: Path, entries: dict[str, Entry], shown: str, *, are_own: bool = True
) -> Iterator[Finding]:
    """What would keep each server from working. `path` is the inventory's, and `shown` is where they are defined."""
    searched: dict[tuple[str, str | None], str | None] = {}
    for name, entry in entries.items():
        if entry.switched_off:
            continue
        try:
            server, dropped = server_from(world, name, entry, path.parent)
        except Unusable as cause:
            yield Finding("warn", f"{name} is left out: {cause}", f"set the variable, or correct {name} in {shown}")
            continue
        yield from (Finding("warn", f"{name} starts without {what}", "export that variable") for what in dropped)
        if exposes_a_secret(world, entry, server) and not entry.scope.trusts_workspace:
            detail = f"{name} is left out of sandboxed seats: they could read the secret in its arguments"
            accept = f"; or, to accept that: agent-compose mcp tag {shlex.quote(name)} --trust-workspace"
            yield Finding("warn", detail, f"pass it in env, in {shown}{accept if are_own else ''}")
        for place in entry.unfilled:
            detail = f"{name}: {place} holds a reference that is not filled in"
            yield Finding("warn", detail, f"write it as ${{NAME}} in {shown}, and export that variable")
        for at, word in enumerate(server.args if os.path.basename(server.command) not in _RUNS_ELSEWHERE else (), 1):
            if _SCRIPT.fullmatch(word) and not os.path.exists(word):
                yield Finding(
                    "warn", f"{name}: the script in argument {at} was not found", f"correct {name} in {shown}"
                )
        search = server.command, server.env.get("PATH")
        if server.command and search not in searched:
            searched[search] = program_path(world, *search)
        if server.command and not searched[search]:
            detail = f"{name}: the command {masked(entry)['command']} was not found"
            yield Finding("warn", detail, f"install it, or correct {name} in {shown}")
        if server.cwd and not os.path.isdir(server.cwd):
            yield Finding("warn", f"{name}: its cwd is not a directory", f"make it, or correct {name} in {shown}")
