"""What Claude Code needs from the sandbox."""

import contextlib
from pathlib import Path

from harness_adapters.claude import config, declaration, set_up
from harness_adapters.claude.declaration import OLDER_STATE, STATE, config_directory, state_path
from harness_adapters.protocol import Arguments, Footprint
from harness_adapters.shared.loose_tables import Table, read_leniently, table_at
from harness_adapters.shared.model_providers import provider_footprint
from harness_adapters.shared.set_up import entries_holding, paths_named_in
from policies import IS_MACOS
from policies.errors import BadInput
from policies.formats.documents import parse_json
from policies.sandbox.grants import KEYCHAINS
from policies.world import World, expand, repository_root

_OBEYED = (*set_up.LOADED, "AGENTS.md", "settings.local.json", "remote-settings.json", "daemon.json")
_HOSTS = ("api.anthropic.com", "claude.ai", "platform.claude.com")
_TOKENS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
# For each `CLAUDE_CODE_USE_*` switch, its provider and the variable that moves its endpoint.
_CLOUDS = {
    "BEDROCK": ("amazon-bedrock", "ANTHROPIC_BEDROCK_BASE_URL"),
    "MANTLE": ("amazon-bedrock-mantle", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"),
    "ANTHROPIC_AWS": ("amazon-bedrock-mantle", "ANTHROPIC_AWS_BASE_URL"),
    "VERTEX": ("google-vertex", "ANTHROPIC_VERTEX_BASE_URL"),
    "ANTHROPIC_GOOGLE_CLOUD": ("google-vertex", "ANTHROPIC_GOOGLE_CLOUD_BASE_URL"),
    "FOUNDRY": ("azure", "ANTHROPIC_FOUNDRY_BASE_URL"),
}


def footprint_of(world: World, arguments: Arguments) -> Footprint:
    directory, own = config_directory(world), declaration.DECLARATION.belongings(world)
    settings = read_leniently(world, directory / "settings.json", parse_json)
    provider, memory = _provider(world, settings), _memory(world, settings)
    given = [expand(world, path, world.cwd) for path in arguments.values("--add-dir")]
    runs, reads = set_up.commands(world, settings), set_up.files(world, settings, arguments)
    lasting = config.lasting_entries(world)
    reads += [directory / name for name in entries_holding(directory, paths_named_in(world, runs)) if name in lasting]
    names = (*_OBEYED, *config.EXECUTED_SCRATCH, *lasting, OLDER_STATE, STATE, "backups")
    pinned = [directory / name for name in dict.fromkeys(names) if directory / name not in memory]
    pinned += [each / name for each in declaration.console_profiles(world) for name in ("active_config", "configs")]
    holds_key = bool(table_at(settings, "env").keys() & declaration.CREDENTIALS)
    return own.footprint(tuple(pinned))._replace(
        writable=tuple(dict.fromkeys((*own.writable, *provider.writable, *memory, *given))),
        made=tuple(directory / name for name in ("plugins", "projects", "agent-memory")),
        logins=own.logins + (directory / "settings.json",) * holds_key,
        private_settings=(
            *own.server_secrets,
            *[directory / "settings.json"] * bool(set_up.others_variables(settings, provider.grants)),
        ),
        reads=tuple(reads),
        runs=runs,
        login_helpers=set_up.helpers(settings),
        hosts=provider.hosts,
        grants=provider.grants,
        # Even an empty file of the older name would displace the user's state, so one that appears is removed.
        stand_ins={
            "active_config": b"",
            "keybindings.json": b'{"bindings": [{"context": "Global", "bindings": {}}]}\n',
            OLDER_STATE: b"{}\n" if state_path(world).name == OLDER_STATE else "remove",
        },
    )


def _memory(world: World, settings: Table) -> list[Path]:
    """A moved memory directory, unless opening it would open the home or a read-only workspace."""
    if not (moved := config.memory_directory(world, settings)):
        return []
    real, workspace = world.resolve(moved), repository_root(world) or world.cwd
    holds_more = any(each.is_relative_to(real) for each in (workspace, world.resolve(world.home)))
    return [] if holds_more or real.is_relative_to(workspace) else [moved]


def _provider(world: World, settings: Table) -> Footprint:
    layers = [settings]
    with contextlib.suppress(BadInput, OSError):  # a broken file must not fail other harnesses' launches
        layers += config.managed_settings(world)
    configured = {name: value for layer in layers for name, value in table_at(layer, "env").items()}

    def setting(name: str) -> str:
        return str(configured.get(name) or world.variable(name) or "")

    clouds = [cloud for cloud in _CLOUDS if setting(f"CLAUDE_CODE_USE_{cloud}").lower() in ("1", "true", "yes", "on")]
    endpoints = map(setting, ("ANTHROPIC_BASE_URL", *(_CLOUDS[cloud][1] for cloud in clouds)))
    needs = provider_footprint([_CLOUDS[cloud][0] for cloud in clouds], endpoints)
    hosts, grants = (*_HOSTS, *needs.hosts), needs.grants
    if "FOUNDRY" in clouds:
        hosts += ("*.services.ai.azure.com",)
        grants += () if any(map(setting, declaration.FOUNDRY_KEYS)) else ("azure",)
    # A login is renewed by writing the keychain's file. One that comes from elsewhere leaves the keychain closed.
    in_keychain = IS_MACOS and not (clouds or any(map(setting, _TOKENS)) or settings.get("apiKeyHelper"))
    return Footprint((world.home / KEYCHAINS,) * in_keychain, hosts=hosts, grants=grants)
