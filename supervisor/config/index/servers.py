"""The MCP servers that the workspace and the user define, and which of them a checkout controls."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from harness_adapters import all_adapters
from policies.config.layers import CHECKOUT_SCOPES, Document, IndexScope
from policies.config.resolver import Resolution, resolve
from policies.errors import BadInput
from policies.formats.documents import parse_json, read_mapping
from policies.mcp.inventory import SERVERS, Entry, entries_of
from policies.world import World
from supervisor.config.files import ConfigFiles
from supervisor.config.index.locations import default_locations, files_at
from supervisor.config.index.scanner import Scanner
from supervisor.config.trust import TrustRequest, is_trusted
from supervisor.mcp.location import inventory_path


@dataclass(frozen=True)
class DefinedServer:
    name: str
    scope: IndexScope
    path: Path
    entry: Entry
    definition: Document = field(repr=False)
    from_checkout: bool
    """The checkout wrote the definition, or named its file, so starting it needs trust."""

    @property
    def transport(self) -> str:
        return "sse" if self.entry.sse else "streamable-http" if self.entry.url else "stdio"


def defined_servers(scanner: Scanner, found: ConfigFiles, resolution: Resolution) -> list[DefinedServer]:
    """Every server that the scanned scopes define, the workspace's first."""
    world, root = scanner.world, found.of("workspace").directory
    sources = resolution.config.sources
    servers: dict[tuple[Path, str], DefinedServer] = {}

    def add(name: str, scope: IndexScope, path: Path, definition: Document, named_by_checkout: bool = False) -> None:
        with scanner.tolerating():
            entry = entries_of({name: definition}, path)[name]
            inside = path.is_relative_to(root) and (scope == "workspace" or root != world.home)
            servers.setdefault(
                (path, name), DefinedServer(name, scope, path, entry, definition, inside or named_by_checkout)
            )

    for scope in sources.scan:
        configured = getattr(sources, scope).mcp
        own = [str(inventory_path(world))] * (scope == "user")
        for location in [*default_locations(scope, "mcp"), *own] if configured is None else configured:
            named = resolution.leaves.get(("sources", scope, "mcp", location))
            with scanner.tolerating():
                for path in files_at(world, root if scope == "workspace" else world.home, location):
                    for name, definition in _definitions(scanner, path).items():
                        add(name, scope, path, definition, bool(named and named.winner.layer.scope in CHECKOUT_SCOPES))
    # The index is the same from every subdirectory.
    at_root = world.unrecorded()
    at_root.cwd = root
    for adapter in all_adapters():
        with scanner.tolerating():
            for server in adapter.own_servers(at_root):
                scope = "workspace" if server.scope == "project" else "user"
                if scope in sources.scan and getattr(sources, scope).mcp is None:
                    add(server.name, scope, server.path, server.definition, scope == "workspace")
    return sorted(servers.values(), key=lambda server: server.scope != "workspace")


def live_requests(world: World, found: ConfigFiles) -> list[TrustRequest]:
    """The approval that `config build --live-mcp` needs before it starts the checkout's servers."""
    return requests_for(world, found, defined_servers(Scanner(world), found, resolve(found.layers())))


def requests_for(world: World, found: ConfigFiles, servers: list[DefinedServer]) -> list[TrustRequest]:
    theirs = [server for server in servers if server.from_checkout]
    if not theirs:
        return []
    content = {"servers": [[server.name, server.definition] for server in theirs]}
    lines = [f"{server.name}: {_described(server.entry)}" for server in theirs]
    return [
        TrustRequest(
            "live-mcp", found.of("workspace").directory, content, is_trusted(world, "live-mcp", content), lines
        )
    ]


def _described(entry: Entry) -> str:
    """One line for the user to review. Values may be secrets, so only those that name a variable are shown."""
    settings = [f"{key}={value if '${' in value else '...'}" for key, value in (entry.env | entry.all_headers).items()]
    return " ".join([*settings, entry.url or shlex.join(entry.words)])


def _definitions(scanner: Scanner, path: Path) -> Document:
    with scanner.tolerating():
        definitions = (read_mapping(scanner.world, path, parse_json, 1 << 28) or {}).get(SERVERS) or {}
        if isinstance(definitions, dict):
            return definitions
        raise BadInput(f"{path}: {SERVERS}: should be an object of servers by name; correct that value")
    return {}
