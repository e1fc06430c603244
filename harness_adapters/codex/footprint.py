"""What Codex needs from the sandbox, and whether it brings one of its own."""

import contextlib

from harness_adapters.codex import admin, config
from harness_adapters.codex.config import Layer, last_value
from harness_adapters.codex.declaration import (
    CONFIG,
    DECLARATION,
    INSTRUCTIONS,
    codex_home,
)
from harness_adapters.codex.overrides import callers_settings
from harness_adapters.protocol import Arguments, Footprint
from harness_adapters.shared.loose_tables import table_at
from harness_adapters.shared.model_providers import provider_footprint
from policies.errors import BadInput
from policies.world import World, expand

NO_SANDBOX_FLAGS = ("--dangerously-bypass-approvals-and-sandbox", "--yolo")

_OBEYED = (
    *(CONFIG, *INSTRUCTIONS, config.CLOUD_CACHE, ".env", "environments.toml", "hooks.json"),
    *("agents", "packages", "prompts", "rules", "skills"),
)
# A permission profile of the user's own may or may not confine.
_CONFINING = {"sandbox_mode": ("read-only", "workspace-write"), "default_permissions": (":read-only", ":workspace")}
# Codex's built-in providers that `model_providers` knows by another name.
_CLOUDS = {
    "amazon-bedrock": "amazon-bedrock-mantle",
    "amazon-bedrock-runtime": "amazon-bedrock",
    "gcp": "google-vertex",
}


def footprint_of(world: World, arguments: Arguments) -> Footprint:
    home, cwd = codex_home(world), config.working_directory(world, arguments)
    layers: list[Layer] = []
    # Seats of other harnesses ask too. Codex's own launch refuses such a file at `mcp-scope`.
    with contextlib.suppress(BadInput, PermissionError):
        layers = admin.around(world, config.user_layers(world, home, arguments))
    provider = _provider(layers, arguments)
    given = [expand(world, path, cwd) for path in arguments.values("--add-dir")]
    given += [cwd] if arguments.has("-C", "--cd") else []
    names = (*_OBEYED, *config.PLUGIN_FOLDERS, *config.EXECUTED_SCRATCH, *config.lasting_entries(world))
    own = DECLARATION.belongings(world)
    return own.footprint(tuple(home / name for name in dict.fromkeys(names)))._replace(
        writable=tuple(dict.fromkeys((home, config.database_directory(world, layers), *given))),
        hosts=provider.hosts,
        grants=provider.grants,
        variables=(*own.variables, *provider.variables),
        stand_ins={".tmp": "directory"},
    )


def _provider(layers: list[Layer], arguments: Arguments) -> Footprint:
    name = str(callers_settings(arguments).get(("model_provider",)) or last_value(layers, "model_provider") or "openai")
    provider = {key: value for each in layers for key, value in table_at(each.table, "model_providers", name).items()}
    endpoints = [provider.get("base_url"), *(last_value(layers, f"{key}_base_url") for key in ("openai", "chatgpt"))]
    known_as = _CLOUDS.get(name, _CLOUDS["amazon-bedrock"] if "aws" in provider else name)
    needs = provider_footprint(["openai", known_as], endpoints)
    keys = [provider.get("env_key"), *table_at(provider, "env_http_headers").values()]
    return Footprint(hosts=needs.hosts, grants=needs.grants, variables=tuple(k for k in keys if isinstance(k, str)))


def has_own_sandbox(world: World, arguments: Arguments) -> bool:
    """On unless something switches it off. A project can, trusted or not, since trust can be given later."""
    if arguments.has(*NO_SANDBOX_FLAGS):
        return False
    if modes := arguments.values("-s", "--sandbox"):
        return modes[-1] in _CONFINING["sandbox_mode"]
    home = codex_home(world)
    try:
        layers = admin.around(world, config.user_layers(world, home, arguments))
        directories = config.project_directories(world, config.working_directory(world, arguments), layers)
        uncertain = [*config.project_layers(world, directories, home), *admin.from_the_cloud(world, [home])]
        managed = admin.overrides(world)
    except BadInput:
        return False
    flags = callers_settings(arguments)
    # A flag for either key outranks both in the files.
    is_flagged = any((key,) in flags for key in _CONFINING)
    for key, confining in _CONFINING.items():
        in_files = [last_value(layers, key), *(each.table.get(key) for each in uncertain)]
        values = [flags.get((key,)), last_value(managed, key)] if is_flagged else in_files
        if any(value not in (None, *confining) for value in values):
            return False
    return True
