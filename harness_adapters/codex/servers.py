"""The MCP servers that Codex's own files and plugins define."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from harness_adapters.codex import config
from harness_adapters.codex.config import CodexConfig
from harness_adapters.codex.declaration import CONFIG, codex_home
from harness_adapters.shared.loose_tables import Table, other_keys, table_at
from policies.formats.documents import parse_json, read_mapping
from policies.mcp.servers import FoundServer
from policies.world import World

_MANIFESTS = (".codex-plugin/plugin.json", ".claude-plugin/plugin.json", ".cursor-plugin/plugin.json", "plugin.json")
_IMPORTED = (
    *("command", "args", "cwd", "env", "env_vars", "enabled", "type"),
    *("url", "headers", "http_headers", "env_http_headers", "bearer_token_env_var"),
)


def plugin_servers(world: World, home: Path) -> Iterator[tuple[str, Path, CodexConfig]]:
    """Each installed plugin's id and root, with a layer for each of its files that may define servers."""

    def folders(directory: Path) -> list[Path]:
        return [directory / name for name, kind in world.entries(directory).items() if kind in ("directory", "link")]

    for marketplace in folders(home / "plugins/cache"):
        for plugin in folders(marketplace):
            for root in folders(plugin):
                yield from ((f"{plugin.name}@{marketplace.name}", root, each) for each in _plugin_layers(world, root))


def _plugin_layers(world: World, root: Path) -> Iterator[CodexConfig]:
    present = world.entries(root)
    sources: list[tuple[Path, object]] = [(root, name) for name in (".mcp.json", "mcp.json") if name in present]
    for manifest in (root / name for name in _MANIFESTS if name.partition("/")[0] in present):
        declared = (read_mapping(world, manifest, parse_json) or {}).get("mcpServers")
        sources += [(manifest, each) for each in (declared if isinstance(declared, list) else [declared])]
    for path, source in sources:
        if isinstance(source, str):
            path = root / source
            source = read_mapping(world, path, parse_json)
        yield CodexConfig(path, {"mcp_servers": table_at(source, "mcpServers") or table_at(source)})


def own_servers(world: World) -> list[FoundServer]:
    home = codex_home(world)
    user = config.read_layer(world, home / CONFIG)
    layers = config.with_admin_layers(world, [user])
    projects = config.project_layers(world, config.project_directories(world, world.cwd, layers), home)
    found = [server for layer in layers for server in _found(layer, "user")]
    for layer in projects:
        found += _found(layer, "project")
    for plugin, root, layer in plugin_servers(world, home):
        if (switch := table_at(user.table, "plugins").get(plugin)) is not None and table_at(switch).get("enabled", 1):
            found += _found(layer, "plugin", root)
    return found


def _found(
    layer: CodexConfig, scope: Literal["user", "project", "plugin"], root: Path | None = None
) -> Iterator[FoundServer]:
    for name, server in layer.servers.items():
        if server.get("enabled") is False or not server.keys() & {"command", "url"}:
            continue
        local, elsewhere = _forwarded(server)
        env = {variable: f"${{{variable}}}" for variable in local} | table_at(server, "env")
        headers = table_at(server, "headers") | table_at(server, "http_headers")
        headers |= {header: f"${{{variable}}}" for header, variable in table_at(server, "env_http_headers").items()}
        if variable := server.get("bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{variable}}}"
        definition = {key: server.get(key) for key in ("command", "args", "cwd", "url")}
        if root and isinstance(server.get("cwd"), str):
            definition["cwd"] = str(root / server["cwd"])
        definition = {key: value for key, value in (definition | {"env": env, "headers": headers}).items() if value}
        left_behind = (*other_keys(server, _IMPORTED), *(f"env_vars.{variable}" for variable in elsewhere))
        yield FoundServer(name, scope, layer.path, definition, left_behind)


def _forwarded(server: Table) -> tuple[list[str], list[str]]:
    """The names in `env_vars` that Codex reads here, and those that it reads on a remote executor."""
    listed = server.get("env_vars")
    entries = (
        [each if isinstance(each, dict) else {"name": each} for each in listed] if isinstance(listed, list) else []
    )
    sources = {str(each.get("name")): each.get("source", "local") for each in entries}
    local = [name for name, source in sources.items() if source == "local"]
    return local, [name for name in sources if name not in local]
