"""Holding Codex to a role's MCP servers.

Codex has no strict mode and merges its layers key by key. So we find every name that a layer defines and switch
it off by flag, which outranks all but an administrator's overrides. The role's servers go in flags too, since seats
that share a home may have expanded their variables differently.
"""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Container, Sequence
from typing import NamedTuple

from harness_adapters.codex import config
from harness_adapters.codex.config import CodexConfig, callers_settings, override
from harness_adapters.codex.declaration import codex_home
from harness_adapters.codex.home import seat_directory, staged_settings
from harness_adapters.codex.servers import plugin_servers
from harness_adapters.protocol import Arguments, Seat, Setup
from harness_adapters.shared.addresses import is_plain
from harness_adapters.shared.loose_tables import Table, table_at
from policies.errors import BadInput
from policies.mcp.servers import SeatServer, Server
from policies.mcp.tool_scope import ToolScope, permits
from policies.world import World

# These run the session in another process or checkout, whose configuration we have not read.
DETACHING_WORDS = ("agents", "app-server", "exec-server", "remote-control", "--cloud", "--remote", "--worktree")

# Features that bring in servers which no file names. `connectors` is the older name of `apps`.
_FEATURES = ("apps", "remote_plugin", "skill_mcp_dependency_install")
_ALIAS = "connectors"
# Keys that tune a server without changing what runs or where its traffic goes.
_TUNING = frozenset(
    (
        *("enabled", "required", "startup_readiness", "startup_timeout_ms", "startup_timeout_sec"),
        *("tools", "enabled_tools", "disabled_tools", "default_tools_approval_mode", "omit_tools_from"),
        *("supports_parallel_tool_calls", "tool_input_schema_max_bytes", "tool_timeout_sec"),
    )
)
_TOOL_FILTERS = ("enabled_tools", "disabled_tools")
_SIGN_IN = ("auth", "oauth", "oauth_resource", "scopes")
_GRACE, _GRACE_MS = "mcp_optional_startup_grace_ms", 30_000


class _Defined(NamedTuple):
    """Each name's definitions in Codex's own layers, by how they reach this session."""

    loaded: dict[str, list[Table]]
    """In files that it is sure to load."""
    uncertain: dict[str, list[Table]]
    """In a project's, which it loads once they are trusted, and in what the cloud last delivered."""
    managed: dict[str, list[Table]]
    """Those among `loaded` that outrank our flags."""
    rewritten: dict[str, list[Table]] | None
    """In the user's files, if the seat gets our copies of those instead."""


class _Ours(NamedTuple):
    """The role's servers, under the names that they run as."""

    in_flags: dict[str, Table]
    in_file: dict[str, Table]
    withheld: list[str]


def scope(seat: Seat, servers: Sequence[SeatServer]) -> Setup:
    world, arguments, home = seat.world, seat.arguments, seat_directory(seat)
    _check_arguments(arguments, [server.name for server in servers if server.url and server.tools])
    staged = seat.staged and seat.home is not None
    source = codex_home(world) if staged else home
    users = config.user_layers(world, source, arguments)
    rewritten = users if staged else []
    layers, managed = config.with_admin_layers(world, users), config.admin_overrides(world)
    directories = config.project_directories(world, config.working_directory(world, arguments), layers)
    uncertain = [*config.cloud_layers(world, (source, home)), *config.project_layers(world, directories, home)]
    defined = _Defined(
        loaded=_by_name([layer for layer in layers if layer not in rewritten]),
        uncertain=_by_name(uncertain),
        managed=_by_name(managed),
        rewritten=_by_name(rewritten) if rewritten else None,
    )

    ours = _define(seat, servers, defined)
    requirements = config.requirements(world)
    _check_overrides(managed, requirements, ours.in_flags)
    unwanted = _by_name([layer for _, _, layer in plugin_servers(world, source)]) | defined.uncertain | defined.loaded
    switches = {name: _switched_off(each, name in defined.loaded) for name, each in unwanted.items()}
    switches |= {name: {"enabled": True} | each for name, each in ours.in_flags.items()}
    entries = [staged_settings(seat, home, each, {} if at else ours.in_file) for at, each in enumerate(rewritten)]

    withheld = ours.withheld
    if "mcp_servers" in requirements.table and any("command" in each for each in ours.in_flags.values()):
        withheld.append(f"local MCP servers ({requirements.path} does not know the gateway's connector)")
    if table_at(config.last_value(layers + uncertain, "features")).get("apps") is not False:
        withheld.append("ChatGPT apps and account plugins")
    args = (
        *(override("mcp_servers", switches) if switches else ()),
        *_flags_against_late_servers(arguments, layers + uncertain),
        *(_flags_to_wait(arguments, layers) if ours.in_flags else ()),
    )
    return Setup(args, entries=tuple(entries), withheld=tuple(withheld))


def connects_to(world: World, arguments: Arguments, server: Server) -> bool:
    """An address that may hold a secret cannot go in a flag, so the user's own file has to have it."""
    if server.sse or is_plain(server.url or ""):
        return not server.sse
    filed = _by_name(config.user_layers(world, codex_home(world), arguments)).get(server.name, [])
    return any(each.get("url") == server.url for each in filed)


def limits_tools(tools: ToolScope) -> bool:
    """Codex takes exact names. Globs can only narrow a list of those."""
    return any(map(_are_names, tools["allowed"])) if tools["allowed"] else _are_names(tools["blocked"])


def _are_names(patterns: list[str]) -> bool:
    return not re.search(r"[*?[]", "".join(patterns))


def _tool_filter(tools: ToolScope, users: Table) -> Table:
    """Our lists replace the user's own, so they take those in."""
    if not tools["allowed"]:
        blocked = (each for name in tools["blocked"] for each in (name, name.lower()))
        return {"disabled_tools": list(dict.fromkeys((*users.get("disabled_tools", ()), *blocked)))}
    names = (name for name in next(filter(_are_names, tools["allowed"])) if permits(tools, name))
    return {"enabled_tools": [name for name in names if name in users.get("enabled_tools", (name,))]}


def _define(seat: Seat, servers: Sequence[SeatServer], defined: _Defined) -> _Ours:
    ours = _Ours({}, {}, [])
    taken = {*defined.loaded, *defined.uncertain, *(server.name for server in servers)}
    for server in servers:
        in_files = (defined.loaded if defined.rewritten is None else defined.rewritten).get(server.name, [])
        is_filed = bool(server.url) and any(each.get("url") == server.url for each in in_files)
        if server.url and not is_filed and not is_plain(server.url):
            ours.withheld.append(f"MCP server {server.name} (this home's config.toml lacks its address)")
            continue
        # Codex starts no server whose name has other characters.
        name = re.sub(r"[^A-Za-z0-9_.-]", "_", server.name)
        # A key that another layer adds cannot be taken away again, so ours moves out from under it.
        is_altered = any(_alters(each, server) for each in defined.uncertain.get(name, ()))
        is_elsewhere = any(each.get("url") != server.url for each in _defining(defined.loaded.get(name, [])))
        if _defining(managed := defined.managed.get(name, [])) or (server.tools and managed):
            if server.tools:
                raise BadInput(
                    f"your administrator's settings for MCP server {name} outrank the limit on its tools; "
                    "give it another name in the inventory"
                )
            if name == server.name and not is_altered:
                ours.in_flags[name] = {}  # the administrator's definition stands
                continue
        if is_altered or is_elsewhere or (name != server.name and name in taken):
            name = _free_name(name, taken)
            ours.withheld.append(
                f"the name of MCP server {server.name} (another definition has it; this one is {name})"
            )
        taken.add(name)
        definition = _public_definition(seat, server, defined.uncertain.get(name, []))
        if server.url and server.tools:
            definition |= _tool_filter(server.tools, _preferences(in_files, server))
        ours.in_flags[name] = definition
        if defined.rewritten is None:
            continue
        if is_filed:  # how the user signs in to it may be secret, and is the same for every seat
            ours.in_file[name] = _preferences(in_files, server) | {"url": server.url}
        else:
            ours.in_flags[name] = _preferences(in_files, server) | definition
    return ours


def _check_overrides(managed: list[CodexConfig], requirements: CodexConfig, ours: Container[str]) -> None:
    """Refuse if an administrator keeps a server or feature on outside the role: no flag can switch it off."""
    for layer in managed:
        for name, server in layer.servers.items():
            if server.get("enabled") is True and name not in ours:
                raise BadInput(
                    f"{layer.path} keeps MCP server {name} on, which is outside the role; "
                    "admit it with agent-compose mcp add, or ask your administrator to drop its enabled = true"
                )
    for layer in (*managed, requirements):
        for feature in (*_FEATURES, _ALIAS):
            if table_at(layer.table, "features").get(feature) is True:
                raise BadInput(
                    f"{layer.path} keeps features.{feature} on, which brings MCP servers from outside the role; "
                    "ask your administrator to drop that line"
                )


def _check_arguments(arguments: Arguments, limited: list[str]) -> None:
    for word in DETACHING_WORDS:
        if arguments.has(word) and word not in arguments.values("-C", "--cd", "--add-dir", "-p", "--profile"):
            raise BadInput(f"codex {word} runs sessions outside the role's MCP scope; use agent-compose dispatch")
    for path, value in callers_settings(arguments).items():
        if _widens(path, value) or (limited and path[0] == "mcp_servers" and path[-1] in _TOOL_FILTERS):
            raise BadInput(
                f"your flags set {'.'.join(path[:3])}, which could start MCP servers outside the role; "
                "drop that flag, and admit servers with agent-compose mcp add"
            )


def _widens(path: tuple[str, ...], value: object) -> bool:
    match path:
        case ("mcp_servers", _, "enabled"):
            return value is not False
        case ("mcp_servers", _, key, *_):
            return key not in _TUNING
        case ("features", feature, *_):
            return feature in (*_FEATURES, _ALIAS) and value is not False
    # A whole table replaces the one that our flags made.
    return path[0] in ("mcp_servers", "features", "marketplaces", "project_root_markers")


def _flags_against_late_servers(arguments: Arguments, layers: list[CodexConfig]) -> list[str]:
    """Flags against servers that would arrive after we have looked."""
    # A running daemon has its own configuration, and is outside the sandbox.
    args = [] if arguments.has("--no-daemon") else ["--no-daemon"]
    has_alias = any(_ALIAS in table_at(layer.table, "features") for layer in layers)
    for feature in (*_FEATURES, *([_ALIAS] if has_alias else ())):
        args += override(f"features.{feature}", False)
    # Resuming a conversation in the directory where it began would load that project's servers.
    args += override("tui.resume_cwd", "current")
    marketplaces = {name: {"auto_update": False} for each in layers for name in table_at(each.table, "marketplaces")}
    return [*args, *(override("marketplaces", marketplaces) if marketplaces else ())]


def _flags_to_wait(arguments: Arguments, layers: list[CodexConfig]) -> tuple[str, ...]:
    """By itself Codex waits a second for servers, and then starts the turn without their tools."""
    is_chosen = (_GRACE,) in callers_settings(arguments) or config.last_value(layers, _GRACE) is not None
    return () if is_chosen else override(_GRACE, _GRACE_MS)


def _by_name(layers: list[CodexConfig]) -> dict[str, list[Table]]:
    found = defaultdict(list)
    for layer in layers:
        for name, definition in layer.servers.items():
            found[name].append(definition)
    return dict(found)


def _defining(definitions: list[Table]) -> list[Table]:
    return [each for each in definitions if each.keys() - _TUNING]


def _alters(other: Table, server: SeatServer) -> bool:
    """Whether a project's definition would change what runs, even beneath our flags."""
    if server.url:
        wanted = {"url": server.url, "http_headers": server.headers or None}
        return any((value or None) != wanted.get(key) for key, value in other.items() if key not in _TUNING)
    overridden = {*_TUNING, "command", "args", "cwd", "env", "env_vars"}
    return bool(other.keys() - overridden or table_at(other, "env").keys() & set(server.passed))


def _free_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "-role"
    return name


def _preferences(definitions: list[Table], server: SeatServer) -> Table:
    """What the user has set for a server of this name: timeouts, tool filters, approvals."""
    return {
        key: value
        for each in definitions
        for key, value in each.items()
        if (key in _TUNING and key != "enabled") or (key in _SIGN_IN and each.get("url") == server.url)
    }


def _public_definition(seat: Seat, server: SeatServer, projects: list[Table]) -> Table:
    """A definition that is fit for a command line, which every user of the machine can read."""
    if not server.url:
        # Tables merge, so each variable that a project adds is emptied.
        env = {name: "" for each in projects for name in table_at(each, "env")} | server.env
        extras = {"env": env, "cwd": server.cwd or (projects and str(seat.world.cwd)), "required": server.required}
        local = {"command": server.command, "args": list(server.args), "env_vars": list(server.passed)}
        return local | {key: value for key, value in extras.items() if value}
    table = {"url": server.url} if is_plain(server.url) else {}  # any other is already in a file
    if server.headers:
        headers = seat.store("mcp", ".json", json.dumps(server.headers))
        table["http_headers_helper"] = shlex.join(["cat", str(headers)])
    return table


def _switched_off(definitions: list[Table], is_loaded: bool) -> Table:
    """The entry that switches a server off. Codex rejects one with no command or URL, so it may need a dummy."""
    if is_loaded and any(each.keys() & {"command", "url"} for each in definitions):
        return {"enabled": False}
    is_remote = any("url" in each for each in definitions)
    return {"enabled": False, **({"url": "http://off.invalid"} if is_remote else {"command": "false"})}
