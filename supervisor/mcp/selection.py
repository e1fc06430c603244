"""Which of the inventory's servers a role gets, and why not the others."""

import shlex
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from policies.config.launch_policy import McpRules
from policies.errors import BadInput, unknown
from policies.mcp.inventory import SCOPE, SERVERS, Entry
from policies.mcp.servers import FoundServer, Server
from policies.roles.roster import CONFIG_BUILDER, Roster
from policies.world import World, expand
from supervisor.mcp.expansion import Unusable, server_from
from supervisor.mcp.location import inventory_path, load_inventory, place_in_workspace


class Selection(NamedTuple):
    role: str
    servers: tuple[Server, ...] = ()
    """Sorted by name."""
    omitted: Mapping[str, str] = {}
    """Why each other server of the inventory is left out."""
    tagged: int = 0
    """How many of `servers` name their roles."""
    warnings: tuple[str, ...] = ()
    admissions: Mapping[str, str] = {}
    """The command that admits each omitted server, where one does."""

    @property
    def summary(self) -> str:
        counts = f"{len(self.servers)} selected ({self.tagged} role-tagged), {len(self.omitted)} omitted"
        return f"MCP servers for {self.role}: {counts}"


def select_servers(
    world: World, roster: Roster, role_slug: str, rules: McpRules, inventory: Path | None = None
) -> Selection:
    if role_slug == CONFIG_BUILDER:
        return _interviews_selection(world, rules)
    path = inventory or inventory_path(world)
    place = _Place(world)
    servers, omitted, admissions = [], {}, {}
    warnings: list[str] = []
    tagged = 0
    for name, entry in load_inventory(world, path).items():
        roles = roles_of(roster, name, entry, path)
        unfiltered = entry.tool_filter and not entry.scope.all_tools
        if is_entry_denied(rules, name, entry):
            omitted[name] = "denied by policy (launch.mcp.deny)"
        elif entry.switched_off:
            omitted[name] = "disabled in the inventory"
        elif not place.is_in(entry.scope.workspaces):
            omitted[name] = f"only in {', '.join(entry.scope.workspaces)}"
        elif roles and role_slug not in roles:
            omitted[name] = f"only for {', '.join(roles)}"
            admissions[name] = admit_command(name, role_slug)
        elif unfiltered:
            omitted[name] = f"its {entry.tool_filter} cannot be enforced in a harness"
            admissions[name] = admit_all_tools(name)
            warnings.append(f"MCP server {name} is left out: {omitted[name]}; to allow every tool: {admissions[name]}")
        else:
            try:
                server, dropped = server_from(world, name, entry, path.parent)
            except Unusable as cause:
                omitted[name] = str(cause)
                warnings.append(f"MCP server {name} is left out: {cause}")
                continue
            servers.append(server)
            tagged += bool(roles)
            warnings += [f"MCP server {name} starts without {what}" for what in dropped]
    return Selection(role_slug, tuple(servers), omitted, tagged, tuple(warnings), admissions)


def _interviews_selection(world: World, rules: McpRules) -> Selection:
    """Our own server alone, so the interview needs no inventory, and the pages that it reads reach no other tool."""
    from supervisor.mcp.interview_server import server_for

    server = server_for(world)
    if is_denied(rules, server.name):
        raise BadInput(
            f"launch.mcp.deny forbids {server.name}, which the interview needs; use agent-compose config edit"
        )
    return Selection(CONFIG_BUILDER, (server,), tagged=1)


def roles_of(roster: Roster, name: str, entry: Entry, path: Path) -> list[str]:
    """The slugs that an entry is tagged with. Empty means every role."""
    slugs = []
    for tag in entry.scope.roles:
        slug = roster.slug_for(tag)
        if slug is None:
            problem = unknown("role", tag, roster.roles)
            raise BadInput(f"{path}: {SERVERS}.{name}.{SCOPE}.roles: {problem}; correct or remove that tag")
        slugs.append(slug)
    return list(dict.fromkeys(slugs))


def admit_command(server: FoundServer | str, role: str) -> str:
    """The command that gives `role` a server of a harness's own, or by name one that is tagged for other roles."""
    if isinstance(server, str):
        return _command("tag", [server, role])
    return _command("import", [server.name], ["--role", role, "--from", str(server.path)])


def admit_all_tools(name: str) -> str:
    return _command("tag", [name], ["--all-tools"])


def _command(verb: str, words: list[str], options: Iterable[str] = ()) -> str:
    arguments = [*options, "--", *words] if words[0].startswith("-") else [*words, *options]
    return shlex.join(["agent-compose", "mcp", verb, *arguments])


def is_denied(rules: McpRules, name: str) -> bool:
    folded, denials = name.strip().casefold(), (rule.strip().casefold() for rule in rules.deny)
    return any(folded == rule or fnmatchcase(folded, rule) for rule in denials)


def is_entry_denied(rules: McpRules, name: str, entry: Entry) -> bool:
    # An import that had to choose another name must not slip past a denial of the first.
    return is_denied(rules, name) or is_denied(rules, entry.scope.original_name or name)


class _Place:
    """The working directory. Git's files are read only if some entry is limited to another place."""

    def __init__(self, world: World) -> None:
        self._world = world

    @cached_property
    def _in_main_checkout(self) -> Path:
        return place_in_workspace(self._world)[1]

    def is_in(self, workspaces: list[str]) -> bool:
        world = self._world
        listed = [expand(world, workspace, world.home) for workspace in workspaces]
        if not listed or any(map(world.cwd.is_relative_to, listed)):
            return True
        real = [world.resolve(workspace) for workspace in listed]
        return any(here.is_relative_to(each) for each in real for here in (world.cwd, self._in_main_checkout))
