"""Which of the inventory's servers a role gets, and why not the others."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from policies.config.launch_policy import McpRules
from policies.errors import BadInput, unknown
from policies.mcp.inventory import SCOPE, SERVERS, Entry
from policies.mcp.servers import FoundServer, Server
from policies.mcp.tool_scope import ToolScope
from policies.roles.roster import CONFIG_BUILDER, Roster
from policies.sandbox.reach import Reach
from policies.world import World, expand, workspace_of
from supervisor.mcp.expansion import Unusable, server_from
from supervisor.mcp.location import inventory_path, load_inventory, place_in_workspace
from supervisor.mcp.masking import has_credential
from supervisor.mcp.team_servers import APPROVE, team_servers
from supervisor.mcp.tool_limits import denied_tools, in_words, is_denied, is_entry_denied, tool_scope
from supervisor.mcp.workspace_code import code_in, exposes_a_secret, grants_of, has_secrets


class ServerTerms(NamedTuple):
    """How a seat gets one server."""

    tools: ToolScope
    grants: tuple[str, ...] = ()
    """These go to the server, and not to the seat."""
    avoids_workspace: bool = False
    """It has secrets or grants, so it runs nothing that a seat can write."""
    is_direct: bool = False
    """The harness starts it or connects to it, not the gateway."""
    needs_login: bool = False

    @property
    def summary(self) -> str:
        """What sets it apart from a server that has all its tools and nothing of its own."""
        granted = f"granted {', '.join(self.grants)}" if self.grants else ""
        place = "kept from the project's code" if self.avoids_workspace else ""
        return "; ".join(filter(None, (in_words(self.tools), granted, place)))


class Selection(NamedTuple):
    role: str
    servers: tuple[Server, ...] = ()
    """Sorted by name."""
    omitted: Mapping[str, str] = {}
    """Why each other server of the inventory is left out."""
    tagged: frozenset[str] = frozenset()
    """Those among `servers` that name their roles."""
    warnings: tuple[str, ...] = ()
    admissions: Mapping[str, str] = {}
    """The command that admits each omitted server, where one does."""
    terms: Mapping[str, ServerTerms] = {}

    @property
    def summary(self) -> str:
        counts = f"{len(self.servers)} selected ({len(self.tagged)} role-tagged), {len(self.omitted)} omitted"
        return f"MCP servers for {self.role}: {counts}"

    def without(self, name: str, reason: str, admission: str = "", *, warn: bool = False) -> "Selection":
        remedy = f"; to accept that: {admission}" if admission else ""
        return self._replace(
            servers=tuple(each for each in self.servers if each.name != name),
            omitted={**self.omitted, name: reason},
            tagged=self.tagged - {name},
            warnings=self.warnings + (f"MCP server {name} is left out: {reason}{remedy}",) * warn,
            admissions={**self.admissions, name: admission} if admission else self.admissions,
        )


def select_servers(
    world: World,
    roster: Roster,
    role_slug: str,
    rules: McpRules,
    inventory: Path | None = None,
    *,
    is_confined: bool = True,
) -> Selection:
    if role_slug == CONFIG_BUILDER:
        return _interviews_selection(world, rules)
    path = inventory or inventory_path(world)
    place, selection = _Place(world), Selection(role_slug)
    own, team = load_inventory(world, path), team_servers(world)
    for name, entry in sorted((team.waiting | own | team.approved).items()):
        is_own = entry is own.get(name)
        # The org's may be for a role that this machine's roster lacks.
        roles = roles_of(roster, name, entry, path) if is_own else [roster.slug_for(t) or t for t in entry.scope.roles]
        if is_entry_denied(rules, name, entry):
            selection = selection.without(name, "denied by policy (launch.mcp.deny)")
        elif entry.switched_off:
            selection = selection.without(name, "disabled in the inventory")
        elif not place.is_in(entry.scope.workspaces):
            selection = selection.without(name, f"only in {', '.join(entry.scope.workspaces)}")
        elif roles and role_slug not in roles:
            admission = admit_command(name, role_slug) if is_own else ""
            selection = selection.without(name, f"only for {', '.join(roles)}", admission)
        elif entry is team.waiting.get(name):
            selection = selection.without(name, "your org offers it, and it is new or changed", APPROVE, warn=True)
        else:
            tagged = [tools for tag, tools in entry.scope.tools.items() if roster.slug_for(tag) == role_slug]
            selection = _with_server(
                world, selection, name, entry, path, tool_scope(rules, name, entry, tagged), is_confined
            )
    return selection


def _with_server(
    world: World,
    selection: Selection,
    name: str,
    entry: Entry,
    inventory: Path,
    tools: ToolScope,
    is_confined: bool,
) -> Selection:
    """Add a server that the role is to get, or else the reason why it cannot start."""
    try:
        server, dropped = server_from(world, name, entry, inventory.parent)
    except Unusable as cause:
        return selection.without(name, str(cause), warn=True)
    terms = ServerTerms(tools)
    if server.url:
        needs_login = entry.auth == "oauth"
        may_need_login = entry.auth != "none" and not has_credential(server)
        terms = terms._replace(is_direct=needs_login or may_need_login, needs_login=needs_login)
    elif is_confined:
        grants = grants_of(world, entry, server)
        trusts = entry.scope.trusts_workspace
        is_kept_away = bool(grants) or has_secrets(world, entry, server) if trusts is None else not trusts
        terms = ServerTerms(tools, grants, is_kept_away)
    selection = selection._replace(
        servers=(*selection.servers, server),
        tagged=selection.tagged | {name} if entry.scope.roles else selection.tagged,
        warnings=(*selection.warnings, *(f"MCP server {name} starts without {what}" for what in dropped)),
        terms={**selection.terms, name: terms},
    )
    if not terms.avoids_workspace:
        return selection
    if exposes_a_secret(world, entry, server):
        reason = "a seat can read the secret in its arguments, which belongs in env"
        return selection.without(name, reason, _trust_command(name), warn=True)
    return without_if_changeable(world, selection, server, seats_places(world, [workspace_of(world)]))


def without_if_changeable(
    world: World, selection: Selection, server: Server, places: Sequence[Path], reach: Reach | None = None
) -> Selection:
    """Leave out a server with secrets or grants whose code lies in `places`, unless `reach` pins it there."""
    terms = selection.terms[server.name]
    if not (part := terms.avoids_workspace and code_in(world, server, places, reach)):
        return selection
    reason = f"a seat can change {part}, and so get its {'grants' if terms.grants else 'secrets'}"
    return selection.without(server.name, reason, _trust_command(server.name), warn=True)


def _trust_command(name: str) -> str:
    return _command("tag", [name], ["--trust-workspace"])


def seats_places(world: World, writable: Sequence[Path]) -> list[Path]:
    """`writable`, also by their real paths, and the main checkout, where the repository's other seats write."""
    places = (*writable, place_in_workspace(world)[0])
    both = (each for place in places for each in (place, world.resolve(place)))
    return [place for place in dict.fromkeys(both) if not world.home.is_relative_to(place)]


def _interviews_selection(world: World, rules: McpRules) -> Selection:
    """Our own server alone, so the interview needs no inventory, and the pages that it reads reach no other tool."""
    from supervisor.mcp.interview_server import NAME, server_for

    if is_denied(rules, NAME):
        raise BadInput(f"launch.mcp.deny forbids {NAME}, which the interview needs; use agent-compose config edit")
    # It runs in the seat, since it has only the seat's reach, and leaves out denied tools by itself.
    terms = {NAME: ServerTerms({"allowed": [], "blocked": []}, is_direct=True)}
    return Selection(CONFIG_BUILDER, (server_for(world, denied_tools(rules, NAME)),), {}, frozenset(terms), terms=terms)


def roles_of(roster: Roster, name: str, entry: Entry, path: Path) -> list[str]:
    """The slugs that an entry is tagged with. Empty means every role."""
    slugs = []
    for key, tags in (("roles", entry.scope.roles), ("tools", entry.scope.tools)):
        for tag in tags:
            if (slug := roster.slug_for(tag)) is None:
                problem = unknown("role", tag, roster.roles)
                raise BadInput(f"{path}: {SERVERS}.{name}.{SCOPE}.{key}: {problem}; correct or remove that tag")
            slugs += [slug] if key == "roles" else []
    return list(dict.fromkeys(slugs))


def admit_command(server: FoundServer | str, role: str) -> str:
    """The command that gives `role` a server of a harness's own, or by name one that is tagged for other roles."""
    if isinstance(server, str):
        return _command("tag", [server, role])
    return _command("import", [server.name], ["--role", role, "--from", str(server.path)])


def _command(verb: str, words: list[str], options: Iterable[str] = ()) -> str:
    arguments = [*options, "--", *words] if words[0].startswith("-") else [*words, *options]
    return shlex.join(["agent-compose", "mcp", verb, *arguments])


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
