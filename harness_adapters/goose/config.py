"""goose's directories, settings and plugins, as the bare harness finds them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness_adapters.goose.declaration import places
from harness_adapters.shared.loose_tables import other_keys, read_leniently, table_at, with_texts
from policies.formats.documents import parse_json, parse_yaml, read_mapping, read_text
from policies.mcp.servers import FoundServer
from policies.world import World

# Parts of goose itself that are on until the user turns them off.
DEFAULT_EXTENSIONS = ("analyze", "apps", "developer", "extensionmanager", "scheduler", "skills", "summon", "tom")

_MANIFESTS = (".goose-plugin/plugin.json", ".plugin/plugin.json", "plugin.json")
_BARE_WORD = re.compile(r"^(\w+:[ \t]+)(on|off|yes|no)(?=[ \t]*$|[ \t]+#)", re.IGNORECASE | re.MULTILINE)
_VARIABLE = re.compile(r"\$\{\s*(\w+)\s*\}|\$(\w+)")
_IMPORT = re.compile(r"(?<!\S)@([\w./-]*\w)")


def parse_settings(text: str, source: Path | str) -> Any:
    """Parse YAML as goose does, to which a value such as `off` is a word and no boolean."""
    return parse_yaml(_BARE_WORD.sub(r"\1'\2'", text), source)


def with_imports(world: World, hints: Path) -> list[Path]:
    """A file of hints, and those beside or beneath it that it takes in with `@path`."""
    paths = [hints]
    for path in paths:
        for name in _IMPORT.findall(read_text(world, path) or ""):
            target = Path(os.path.normpath(path.parent / name))
            if target.is_relative_to(hints.parent) and target not in paths and world.kind(target) == "file":
                paths.append(target)
    return paths


class Config:
    """The administrator's file, the additional ones, then the one in `directory`. A variable beats them all."""

    def __init__(self, world: World, directory: Path, lenient: bool = False) -> None:
        self._world = world
        additional = (world.variable("GOOSE_ADDITIONAL_CONFIG_FILES") or "").split(os.pathsep)
        self.path = directory / "config.yaml"
        paths = [Path("/etc/goose/config.yaml"), *(world.cwd / each for each in additional if each), self.path]
        self.layers = {
            path: (read_leniently if lenient else read_mapping)(world, path, parse_settings) or {} for path in paths
        }

    def get(self, key: str) -> Any:
        if (text := self._world.variable(key.upper())) is not None:
            return parse_json(text, key.upper()) if text.startswith(("[", "{")) else text
        return next((layer[key] for layer in reversed(self.layers.values()) if key in layer), None)

    def extensions(self) -> dict[str, tuple[Path, dict[str, Any]]]:
        """Each entry, and the last file that has a say in it."""
        layers = self.layers
        if self._world.variable("EXTENSIONS"):
            layers = {Path("EXTENSIONS"): {"extensions": self.get("extensions")}}
        found: dict[str, tuple[Path, dict[str, Any]]] = {}
        for path, layer in layers.items():
            for key in table_at(layer, "extensions"):
                _, earlier = found.get(str(key), (path, {}))
                found[str(key)] = (path, earlier | table_at(layer, "extensions", key))
        return found

    def builtins(self) -> dict[str, dict[str, Any]]:
        """The extensions that are part of goose, on or off."""
        defaults = {name: {"enabled": True, "type": "platform", "name": name} for name in DEFAULT_EXTENSIONS}
        entries = {key: defaults.get(key, {}) | entry for key, (_, entry) in self.extensions().items()}
        return {key: entry for key, entry in (defaults | entries).items() if is_builtin(entry)}

    def context_files(self) -> list[str]:
        names = self.get("CONTEXT_FILE_NAMES")
        return list(map(str, names)) if isinstance(names, list) else [".goosehints", "AGENTS.md"]


def users_config(world: World) -> Config:
    """The user's settings, less any broken file, which must not fail other harnesses' launches."""
    return Config(world, places(world).config, lenient=True)


def filed_secrets(world: World) -> dict[str, Any]:
    """The secrets that are in `secrets.yaml` and not in the keyring."""
    return read_leniently(world, places(world).config / "secrets.yaml", parse_settings)


def is_builtin(entry: dict[str, Any]) -> bool:
    return entry.get("type") in ("builtin", "platform")


def enabled_servers(world: World) -> list[FoundServer]:
    own = places(world)
    config = Config(world, own.config)
    found = [
        FoundServer(key, "user", path, _for_inventory(world, entry), _left_behind(entry))
        for key, (path, entry) in config.extensions().items()
        if entry.get("enabled") and not is_builtin(entry)
    ]
    return found + [server for root in enabled_plugins(world, config) for server in _plugin_servers(world, root)]


def enabled_plugins(world: World, config: Config) -> list[Path]:
    switches = {"plugins": config.get("plugins")}
    return [
        folder / name
        for folder in dict.fromkeys((world.cwd / ".agents/plugins", places(world).agents / "plugins"))
        for name, kind in world.entries(folder).items()
        if kind != "file" and table_at(switches, "plugins", str(folder / name)).get("enabled", True)
    ]


def _for_inventory(world: World, entry: dict[str, Any]) -> dict[str, Any]:
    keys = entry.get("env_keys")
    env = {str(key): _secret(world, str(key)) for key in keys} if isinstance(keys, list) else {}
    env |= {str(key): str(value) for key, value in (table_at(entry, "env") | table_at(entry, "envs")).items()}
    if entry.get("type") == "stdio" and entry.get("cmd"):
        definition = {"command": entry["cmd"], "args": entry.get("args"), "env": env, "cwd": entry.get("cwd")}
    elif entry.get("type") == "streamable_http" and entry.get("uri"):

        def filled(text: object) -> str:
            """A remote server's `envs` exist only to be referred to."""
            return _VARIABLE.sub(lambda found: env.get(found[1] or found[2], found[0]), str(text))

        headers = {key: filled(value) for key, value in table_at(entry, "headers").items()}
        definition = {"url": filled(entry["uri"]), "headers": headers}
    else:
        return {}
    definition["allowedTools"] = entry.get("available_tools")
    return {key: value for key, value in definition.items() if value}


def _left_behind(entry: dict[str, Any]) -> tuple[str, ...]:
    imported = ("type", "cmd", "args", "env", "envs", "env_keys", "cwd", "uri", "headers", "available_tools")
    labels = ("enabled", "name", "display_name", "description", "bundled")
    # `goose configure` writes its default timeout into every entry.
    return other_keys(entry, (*imported, *labels, *(["timeout"] if entry.get("timeout") == 300 else ())))


def _secret(world: World, key: str) -> str:
    """A server's variable: its value if `goose configure` filed it with the secrets, else a reference."""
    filed = None if world.variable(key) else filed_secrets(world).get(key)
    return f"${{{key}}}" if filed is None else str(filed)


def _plugin_servers(world: World, root: Path) -> Iterator[FoundServer]:
    for path, servers in _declarations(world, root):
        for name, entry in servers.items():
            if isinstance(entry, dict) and entry.get("command"):
                yield FoundServer(
                    name, "plugin", path, with_texts(entry, lambda text: text.replace("${PLUGIN_ROOT}", str(root)))
                )


def _declarations(world: World, root: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """A manifest holds the servers themselves, or names files beside `.mcp.json`."""
    manifest = next((root / name for name in _MANIFESTS if world.kind(root / name) == "file"), None)
    declared = read_leniently(world, manifest, parse_json).get("mcpServers") if manifest else None
    files = [".mcp.json"]
    if manifest and isinstance(declared, dict) and declared.keys() - {"paths", "exclusive"}:
        yield manifest, declared
    elif declared:
        options = declared if isinstance(declared, dict) else {"paths": declared}
        named = options.get("paths", [])
        files = [*(() if options.get("exclusive") else files), *(named if isinstance(named, list) else [named])]
    for path in dict.fromkeys(root / str(name) for name in files):
        yield path, table_at(read_leniently(world, path, parse_json), "mcpServers")
