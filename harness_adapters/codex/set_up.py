"""What the user's own set-up has Codex load and run, and the secrets in it that are not Codex's login."""

import re
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import Any

from harness_adapters.codex.config import PLUGIN_FOLDERS, CodexConfig
from harness_adapters.codex.declaration import CONFIG, INSTRUCTIONS, codex_home
from harness_adapters.shared.loose_tables import Table, read_leniently, table_at, texts_in
from harness_adapters.shared.set_up import commands_in, with_directory
from harness_adapters.shared.users_files import is_users
from policies.formats.documents import parse_json
from policies.world import World, expand

LOADED = (CONFIG, *INSTRUCTIONS, "hooks.json", "agents", "hooks", "prompts", "rules", "skills", *PLUGIN_FOLDERS)
# Besides the keys that end in `_file`.
PATH_KEYS = ("model_catalog_json", "path", "source")
_ASSIGNMENT = r"""(?m)^[ \t]*(?:export[ \t]+)?([\w.]+)[ \t]*=[ \t]*("(?>[^"\\]|\\.)*+"|'[^']*+'|.*)[^\n]*\n?"""
IsSecret = Callable[[str, str], bool]


def commands(world: World, layers: list[CodexConfig]) -> tuple[str, ...]:
    """Hooks, `notify`, and the commands that print a provider's token."""
    home = codex_home(world)
    found = [*commands_in(read_leniently(world, home / "hooks.json", parse_json))]
    for table in (layer.table for layer in layers):
        found += commands_in(table.get("hooks"))
        found += [" ".join(texts_in(table.get("notify")))]
    return with_directory(filter(None, (*found, *helpers(layers))), "CODEX_HOME", home)


def helpers(layers: list[CodexConfig]) -> tuple[str, ...]:
    return tuple(commands_in([layer.table.get("model_providers") for layer in layers]))


def files(world: World, layers: list[CodexConfig]) -> list[Path]:
    found = [world.home / ".agents/skills", world.home / ".agents/plugins"]
    found += [codex_home(world) / name for name in LOADED]
    for layer in (each for each in layers if each.table and is_users(world, each.path)):
        table = {key: value for key, value in layer.table.items() if key not in ("mcp_servers", "projects")}
        found += [layer.path, *(expand(world, text, layer.path.parent) for text in _named("", table))]
    return list(dict.fromkeys(found))


def _named(key: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _named(name, each)
    elif isinstance(value, str) and (key.endswith("_file") or key in PATH_KEYS) and "://" not in value:
        yield value


def without_secrets(table: Table, provider: str, is_secret: IsSecret) -> Table:
    """One of the user's files, less the secrets of commands, telemetry and the providers that are not in use."""
    kept = dict(table)
    if variables := table_at(table, "shell_environment_policy", "set"):
        kept["shell_environment_policy"] = table["shell_environment_policy"] | {"set": _kept(variables, is_secret)}
    if "otel" in table:
        kept["otel"] = _kept(table["otel"], is_secret)
    if providers := table_at(table, "model_providers"):
        others = {name: _kept(each, is_secret) for name, each in providers.items() if name != provider}
        kept["model_providers"] = providers | others
    return kept


def _kept(value: Any, is_secret: IsSecret) -> Any:
    if not isinstance(value, dict):
        return value
    secrets = [key for key, each in value.items() if isinstance(each, str) and is_secret(key, each)]
    return {key: _kept(each, is_secret) for key, each in value.items() if key not in secrets or key == "env_key"}


def dotenv_without_secrets(text: str, own: Container[str], is_secret: IsSecret) -> str:
    def kept(found: re.Match[str]) -> str:
        return "" if found[1] not in own and is_secret(found[1], found[2].strip().strip("\"'")) else found[0]

    return re.sub(_ASSIGNMENT, kept, text.removeprefix("\ufeff"))
