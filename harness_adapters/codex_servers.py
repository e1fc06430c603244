"""The MCP servers that Codex's own files and plugins define."""

from collections.abc import Iterator
from pathlib import Path

from harness_adapters import codex_admin
from harness_adapters import codex_config as config
from harness_adapters.codex_config import Layer, Table
from harness_adapters.loose_tables import table_at, texts_in
from policies.documents import parse_json, read_mapping
from policies.servers import FoundServer
from policies.world import World

_MANIFESTS = (".codex-plugin/plugin.json", ".claude-plugin/plugin.json", ".cursor-plugin/plugin.json", "plugin.json")


def plugin_servers(world: World, home: Path) -> Iterator[tuple[str, Path, Layer]]:
    """Each installed plugin's id and root, with a layer for each of its files that may define servers."""

    def folders(directory: Path) -> list[Path]:
        return [directory / name for name, kind in world.entries(directory).items() if kind in ("directory", "link")]

    for marketplace in folders(home / "plugins/cache"):
        for plugin in folders(marketplace):
            for root in folders(plugin):
                yield from ((f"{plugin.name}@{marketplace.name}", root, each) for each in _plugin_layers(world, root))


def _plugin_layers(world: World, root: Path) -> Iterator[Layer]:
    present = world.entries(root)
    sources: list[tuple[Path, object]] = [(root, name) for name in (".mcp.json", "mcp.json") if name in present]
    for manifest in (root / name for name in _MANIFESTS if name.partition("/")[0] in present):
        declared = (read_mapping(world, manifest, parse_json) or {}).get("mcpServers")
        sources += [(manifest, each) for each in (declared if isinstance(declared, list) else [declared])]
    for path, source in sources:
        if isinstance(source, str):
            path = root / source
            source = read_mapping(world, path, parse_json)
        yield Layer(path, {"mcp_servers": table_at(source, "mcpServers") or table_at(source)})


def own_servers(world: World) -> list[FoundServer]:
    home = config.codex_home(world)
    user = config.read_layer(world, home / config.CONFIG)
    layers = codex_admin.around(world, [user])
    projects = config.project_layers(world, config.project_directories(world, world.cwd, layers), home)
    found = [FoundServer(name, "user", one.path, each) for one in layers for name, each in _definitions(one, None)]
    for layer in projects:
        found += [FoundServer(name, "project", layer.path, each) for name, each in _definitions(layer, None)]
    for plugin, root, layer in plugin_servers(world, home):
        if (switch := table_at(user.table, "plugins").get(plugin)) is not None and table_at(switch).get("enabled", 1):
            found += [FoundServer(name, "plugin", layer.path, each) for name, each in _definitions(layer, root)]
    return found


def _definitions(layer: Layer, root: Path | None) -> Iterator[tuple[str, Table]]:
    for name, server in layer.servers.items():
        if server.get("enabled") is False or not server.keys() & {"command", "url"}:
            continue
        env = {variable: f"${{{variable}}}" for variable in texts_in(server.get("env_vars"))} | table_at(server, "env")
        headers = table_at(server, "headers") | table_at(server, "http_headers")
        headers |= {header: f"${{{variable}}}" for header, variable in table_at(server, "env_http_headers").items()}
        if variable := server.get("bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{variable}}}"
        definition = {key: server.get(key) for key in ("command", "args", "cwd", "url")}
        if root and isinstance(server.get("cwd"), str):
            definition["cwd"] = str(root / server["cwd"])
        yield name, {key: value for key, value in (definition | {"env": env, "headers": headers}).items() if value}
