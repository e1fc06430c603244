"""What goose needs from the sandbox, which depends on the model provider that a launch uses."""

from harness_adapters.goose.config import Config, filed_secrets, is_builtin, users_config
from harness_adapters.goose.declaration import DECLARATION, PROVIDERS, places
from harness_adapters.protocol import Arguments, Footprint
from harness_adapters.shared.loose_tables import read_leniently
from harness_adapters.shared.model_providers import provider_footprint
from policies.formats.documents import parse_json
from policies.world import World

_OBEYED = (
    *("config.yaml", "permission.yaml", "settings.json", ".goosehints", "AGENTS.md", "adversary.md"),
    *("agents", "custom_providers", "prompts", "recipes", "skills"),
)


def chosen_provider(config: Config, world: World, arguments: Arguments) -> str:
    given = arguments.values("--provider") or [world.variable("GOOSE_PROVIDER") or ""]
    return str(given[-1] or config.get("active_provider") or config.get("GOOSE_PROVIDER") or "")


def starts_own_servers(provider: str, is_given_servers: bool) -> bool:
    """Some providers are another harness. goose holds only Claude Code to its own list, and only if it has one."""
    if provider == "claude-code":
        return not is_given_servers
    return provider in ("codex", "cursor-agent", "gemini-cli") or provider.endswith("-acp")


def footprint_of(world: World, arguments: Arguments) -> Footprint:
    own, config = DECLARATION.belongings(world), users_config(world)
    directory, data, provider = config.path.parent, places(world).data, chosen_provider(config, world, arguments)
    custom = read_leniently(world, directory / "custom_providers" / f"{provider}.json", parse_json)
    key, *hosts = PROVIDERS.get(provider, ("",))
    key = str(custom.get("api_key_env") or key)
    settings = [config.get(f"{provider.upper()}_{ending}") for ending in ("HOST", "BASE_URL", "ENDPOINT")]
    needs = provider_footprint([provider], [each for each in (*settings, custom.get("base_url")) if each] or hosts)
    uses_keyring = bool(key) and not (world.variable(key) or config.get("GOOSE_DISABLE_KEYRING"))
    # goose falls back on the file wherever the keyring is closed, so the file may exist and hold other secrets.
    in_keyring = (
        uses_keyring and key not in filed_secrets(world) and world.kind(directory / provider / "oauth") == "absent"
    )
    # The desktop app installs there the programs that it runs servers with.
    toolchain = ("mcp-hermit",) * (world.kind(directory / "mcp-hermit") != "absent")
    obeyed = [directory / name for name in dict.fromkeys((*_OBEYED, *config.context_files(), *toolchain))]
    defines_servers = any(path == config.path and not is_builtin(entry) for path, entry in config.extensions().values())
    return own.footprint((*obeyed, data / "schedule.json", data / "scheduled_recipes"))._replace(
        server_secrets=own.server_secrets if defines_servers else (),
        hosts=needs.hosts,
        grants=needs.grants + ("keyring",) * in_keyring,
        unless_filed=("keyring", key) if uses_keyring else None,
        variables=tuple(dict.fromkeys(filter(None, (*own.variables, key)))),
        # An empty `adversary.md` switches the reviewer on, with its default rules.
        stand_ins={"adversary.md": "remove", "permission.yaml": b"{}\n", "schedule.json": b"[]\n"},
    )
