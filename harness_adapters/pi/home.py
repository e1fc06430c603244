"""pi in a directory of the seat's own. The user's is only read."""

import re
from pathlib import Path

from harness_adapters.pi import config, scope
from harness_adapters.pi.carrier import CONVERSATIONS
from harness_adapters.pi.config import RESOURCES, SETTINGS
from harness_adapters.pi.declaration import DECLARATION, DIRECTORY, FOLDER, INSTRUCTIONS, config_directory
from harness_adapters.protocol import Arguments, Footprint, HomeEntry, Link, Login, Personal, Seat, Settings, Setup
from harness_adapters.shared.copied_directory import link_to_conversations, links_to_set_up
from harness_adapters.shared.loose_tables import Table, table_at, texts_in
from harness_adapters.shared.model_providers import PROVIDER_VARIABLES, provider_footprint
from harness_adapters.shared.users_files import is_users
from policies.formats.documents import parse_json, read_mapping
from policies.world import World

_LOGIN, _SERVERS_LOGINS, _TRUST = "auth.json", "mcp-auth.json", "trust.json"
_SESSION_DIRECTORY = "PI_CODING_AGENT_SESSION_DIR"
_LINKED = (
    *("SYSTEM.md", "APPEND_SYSTEM.md", "keybindings.json", "models.json"),
    *("bin", "extensions", "git", "npm", "prompts", "themes"),
)
_NOT_LINKED = (*INSTRUCTIONS, _LOGIN, _SERVERS_LOGINS, _TRUST, SETTINGS, CONVERSATIONS, "skills", "mcp.json")
_PORTABLE = tuple((key,) for key in ("theme", "defaultProvider", "defaultModel", "defaultThinkingLevel"))
# Providers that `model_providers` knows by another name or not at all.
_ALIASES = {"openai-codex": "openai", "azure-openai-responses": "azure"}
_LOGIN_HOSTS = {"anthropic": ("claude.ai", "platform.claude.com")}
_KEYS = {
    "google": "GEMINI_API_KEY",
    "kimi-coding": "KIMI_API_KEY",
    "moonshotai": "MOONSHOT_API_KEY",
    "vercel-ai-gateway": "AI_GATEWAY_API_KEY",
}


def personal(world: World) -> Personal:
    real = config_directory(world)
    first = next((real / name for name in INSTRUCTIONS if world.kind(real / name) == "file"), None)
    return Personal((first,) if first else (), (real / "skills", world.home / ".agents/skills"))


def footprint(world: World, arguments: Arguments) -> Footprint:
    real, settings, own = config_directory(world), config.users_file(world, SETTINGS), personal(world)
    customs = table_at(config.users_file(world, "models.json"), "providers")
    models = [model.partition("/")[0] for model in arguments.values("--model") if "/" in model]
    chosen = {*texts_in([settings.get("defaultProvider")]), *arguments.values("--provider"), *models}
    needs = provider_footprint(map(_known_as, chosen), [table_at(each).get("baseUrl") for each in customs.values()])
    # These open hosts but give no grant, or a seat could get one by logging in.
    keyed = [name for name in PROVIDER_VARIABLES if name.endswith("_API_KEY") and world.variable(name)]
    usable = {*chosen, *config.users_file(world.unrecorded(), _LOGIN), *(name.split("_")[0].lower() for name in keyed)}
    world.modified(real / _LOGIN)  # seats can read plans, so the proof holds no digest of it
    hosts = [*needs.hosts, *provider_footprint(map(_known_as, usable), ()).hosts]
    hosts += [host for name in usable for host in _LOGIN_HOSTS.get(name, ())]
    values = texts_in([each for table in customs.values() for each in _secrets_of(table_at(table))])
    variables = [name for value in values for name in re.findall(r"\$\{?([A-Za-z_]\w*)", value)]
    variables += [_KEYS.get(name) or f"{name.upper().replace('-', '_')}_API_KEY" for name in sorted(chosen)]
    helpers = tuple(value[1:] for value in values if value.startswith("!"))
    entries = [entry for key in RESOURCES for entry in config.entries_of(settings, key)]
    named = [path for entry in entries if (path := config.outside_path(world, entry)) and is_users(world, path)]
    belongings = DECLARATION.belongings(world)
    return belongings.footprint(pinned=())._replace(
        reads=(*(real / name for name in (*_shown(world), _LOGIN, SETTINGS)), *own.instructions, *own.skills, *named),
        runs=helpers,
        login_helpers=helpers,
        hosts=tuple(sorted(set(hosts))),
        grants=needs.grants,
        variables=tuple(dict.fromkeys((*belongings.variables, *variables))),
    )


def _known_as(provider: str) -> str:
    return {**_ALIASES, "gemini": "google"}.get(provider, provider)


def _secrets_of(provider: Table) -> list[object]:
    return [provider.get("apiKey"), *table_at(provider, "headers").values()]


def _shown(world: World) -> list[str]:
    settings = config.users_file(world, SETTINGS)
    sources = [config.source_of(entry) for key in RESOURCES for entry in config.entries_of(settings, key)]
    inside = [found[1] for source in sources if (found := re.fullmatch(r"(?:\./)?(\w[\w.-]*)(/.*)?", source))]
    return [*_LINKED, *(name for name in inside if name not in _NOT_LINKED)]


def setup_in(seat: Seat, home: Path) -> Setup:
    """All but the instructions and the skills."""
    world, real = seat.world, config_directory(seat.world)
    settings, withheld = _settings(seat)
    decisions = config.users_file(world, _TRUST)
    trust = {path: each for path, each in decisions.items() if not seat.reach or world.cwd.is_relative_to(path)}
    entries: list[HomeEntry] = [
        *links_to_set_up(seat, real, FOLDER, _shown(world), _NOT_LINKED),
        link_to_conversations(seat, real / CONVERSATIONS, FOLDER),
        Settings(f"{FOLDER}/{SETTINGS}", "json", settings, volatile=True, portable=_PORTABLE),
        Settings(f"{FOLDER}/{_TRUST}", "json", trust, volatile=True, portable_here=((str(world.cwd),),)),
    ]
    env: dict[str, str | None] = {DIRECTORY: str(home / FOLDER)}
    if not seat.conversations:
        entries += [Link(f"{FOLDER}/{name}", real / name, adopt=True) for name in (_LOGIN, _SERVERS_LOGINS)]
        return Setup(env=env, entries=tuple(entries), withheld=withheld)
    own, servers = (Login(f"{FOLDER}/{name}", world.resolve(real / name)) for name in (_LOGIN, _SERVERS_LOGINS))
    logins = (
        # A key can be a command, which the bare harness would run.
        own._replace(keys=("*",), obeyed_types=("api_key",), locks=(f"{_LOGIN}.lock",)),
        servers._replace(server_keys=("mcp__{}|*",), name_of=lambda server: re.sub(r"\W", "_", server.name)),
    )
    return Setup(env=env | {_SESSION_DIRECTORY: None}, entries=tuple(entries), withheld=withheld, logins=logins)


def setup_without_home(seat: Seat, directory: Path) -> Setup:
    own = personal(seat.world)
    links = tuple(Link(f"{FOLDER}/{path.name}", path, firm=True) for path in (*own.instructions, own.skills[0]))
    servers = {} if seat.is_role else config.users_file(seat.world, "mcp.json")
    return setup_in(seat, directory) + Setup(entries=(*links, Settings(f"{FOLDER}/mcp.json", "json", servers)))


def _settings(seat: Seat) -> tuple[Table, tuple[str, ...]]:
    """The user's settings, changed so that they mean in the seat what they mean outside, and what they lose."""
    world = seat.world
    settings = dict(read_mapping(world, config_directory(world) / SETTINGS, parse_json) or {})
    dropped = scope.other_clients(settings) if seat.is_role else []
    for key in settings.keys() & RESOURCES:
        entries = config.entries_of(settings, key)
        settings[key] = [_anchored(world, entry) for entry in entries if config.source_of(entry) not in dropped]
    # It reads the user's `~/.agents/skills` whatever its directory is.
    if unwanted := [f"-{path}" for path in seat.skills.unwanted]:
        settings["skills"] = [*config.entries_of(settings, "skills"), *unwanted]
    withheld = [f"{source} (it would start its own MCP servers)" for source in dropped]
    if seat.conversations and (settings.pop("sessionDir", None) or world.variable(_SESSION_DIRECTORY)):
        withheld.append("your own directory of sessions")
    return settings, tuple(withheld)


def _anchored(world: World, entry: object) -> object:
    if not (path := config.outside_path(world, entry)):
        return entry
    return entry | {"source": str(path)} if isinstance(entry, dict) else str(path)
