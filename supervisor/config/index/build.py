"""`config build`: scan, ask servers if wanted, and store."""

from dataclasses import replace

from policies.world import World
from supervisor.base.terminal import say
from supervisor.config.files import ConfigFiles, readable_config_files
from supervisor.config.index.consolidation import consolidate, store
from supervisor.config.index.servers import DefinedServer, requests_for
from supervisor.config.policy import launch_policy
from supervisor.config.writes import Rewrite, edit_scope
from supervisor.mcp.expansion import Unusable, server_from
from supervisor.mcp.tool_limits import is_entry_denied


def build_index(world: World, live_seconds: float | None = None) -> Rewrite:
    """Write the index into workspace.json. Bad files and each server's answer are told on stderr."""
    found = readable_config_files(world)
    scan = consolidate(world, found)
    say(*(f"skipped {problem}" for problem in scan.problems))
    tools = _live_tools(world, found, scan.servers, live_seconds) if live_seconds else {}
    return edit_scope(world, "workspace", lambda document: store(document, scan.index, tools))


def _live_tools(world: World, found: ConfigFiles, defined: list[DefinedServer], seconds: float) -> dict[str, list[str]]:
    from supervisor.config.index.live import list_tools  # the SDK takes longer to import than the rest takes to run

    rules = launch_policy(world, remember=False).rules.mcp
    trusted = all(request.trusted for request in requests_for(world, found, defined))
    root = found.of("workspace").directory
    servers = []
    for each in reversed({each.name: each for each in reversed(defined)}.values()):
        try:
            if is_entry_denied(rules, each.name, each.entry):
                raise Unusable("denied by policy (launch.mcp.deny)")
            if each.entry.switched_off:
                raise Unusable("it is disabled")
            if each.from_checkout and not trusted:
                raise Unusable("this checkout defines it; run agent-compose trust")
            # The user's own servers run outside the checkout, whose files `npx` or `python -m` would pick up.
            directory = root if each.from_checkout else each.path.parent
            server, _ = server_from(world, each.name, each.entry, directory)
            servers.append(replace(server, cwd=server.cwd or str(directory)))
        except Unusable as cause:
            say(f"MCP server {each.name} was not asked: {cause}")
    tools: dict[str, list[str]] = {}
    waiting = {server.name for server in servers}

    def report(name: str, result: list[str] | str) -> None:
        waiting.remove(name)
        if isinstance(result, list):
            tools[name] = result
            result = f"{len(result)} tool{'s' * (len(result) != 1)}"
        say(f"[{len(servers) - len(waiting)}/{len(servers)}] MCP server {name}: {result}")

    if servers:
        say(f"asking {', '.join(sorted(waiting))} for tools, for up to {seconds:g} s each")
    list_tools(servers, seconds, report)
    return tools
