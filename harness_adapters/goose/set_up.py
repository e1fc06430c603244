"""What of the user's set-up goose loads and runs, and so what a private home has to hold."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from harness_adapters.goose.config import Config, enabled_plugins, is_builtin, with_imports
from harness_adapters.goose.declaration import places
from harness_adapters.protocol import Footprint
from harness_adapters.shared.loose_tables import read_leniently, table_at, texts_in, with_texts
from harness_adapters.shared.users_files import is_users
from policies.formats.documents import parse_json
from policies.world import World, expand

_IN_AGENTS = ("AGENTS.md", "agents", "plugins", "recipes", "skills")
_IN_THE_HOME = (
    *(".agents/agents", ".agents/recipes", ".agents/skills", ".claude/agents", ".claude/skills"),
    *(".config/agents/skills", ".goose/agents", ".goose/recipes"),
)
_FILE_SETTINGS = ("GOOSE_MOIM_MESSAGE_FILE", "GOOSE_SYSTEM_PROMPT_FILE_PATH", "GOOSE_CA_CERT_PATH")


def loaded(world: World, config: Config, obeyed: list[Path]) -> Footprint:
    """The `reads`, `runs` and `copies` of the user's set-up. `obeyed` are the pinned names in its directory."""
    agents = places(world).agents
    additional = {path: data for path, data in config.layers.items() if path != config.path and data}
    plugins = [root for root in enabled_plugins(world, config) if root.parent == agents / "plugins"]
    plugins = [root for root in plugins if is_users(world, root)]
    named = texts_in([config.get(key) for key in _FILE_SETTINGS])
    named += (world.variable("GOOSE_RECIPE_PATH") or "").split(os.pathsep)
    reads = [*obeyed, *additional, *(agents / name for name in _IN_AGENTS), *with_imports(world, agents / "AGENTS.md")]
    reads += [world.home / name for name in _IN_THE_HOME]
    reads += [expand(world, name, world.cwd) for name in named if name]
    copies = {path: _less_servers(data) for path, data in additional.items() if _defines_servers(data)}
    copies |= {root / ".mcp.json": b'{"mcpServers": {}}' for root in plugins if ".mcp.json" in world.entries(root)}
    return Footprint(
        reads=tuple(path for path in dict.fromkeys(reads) if is_users(world, path)),
        runs=(
            *texts_in([config.get("GOOSE_STATUS_HOOK")]),
            *(each for root in plugins for each in _hooks(world, root)),
        ),
        copies=copies,
    )


def _hooks(world: World, plugin: Path) -> Iterator[str]:
    texts: list[str] = []

    def note(text: str) -> str:
        texts.append(text)
        return text

    with_texts(read_leniently(world, plugin / "hooks/hooks.json", parse_json), note)
    return (text.replace("${PLUGIN_ROOT}", str(plugin)) for text in texts if "/" in text)


def _defines_servers(settings: dict[str, object]) -> bool:
    return not all(is_builtin(table_at(entry)) for entry in table_at(settings, "extensions").values())


def _less_servers(settings: dict[str, object]) -> bytes:
    kept = {key: entry for key, entry in table_at(settings, "extensions").items() if is_builtin(table_at(entry))}
    return json.dumps(settings | {"extensions": kept}, default=str).encode()  # JSON is YAML
