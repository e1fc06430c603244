"""Gemini CLI in a directory of the seat's own. The user's is only read."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness_adapters.gemini import config
from harness_adapters.gemini.carrier import CONVERSATIONS
from harness_adapters.gemini.config import SETTINGS
from harness_adapters.gemini.declaration import DECLARATION, FOLDER, HOME, config_directory
from harness_adapters.protocol import File, Footprint, HomeEntry, IsSecret, Link, Login, Personal, Seat, Settings, Setup
from harness_adapters.shared.copied_directory import link_to_conversations, links_to_set_up
from harness_adapters.shared.loose_tables import Table, read_leniently, table_at, texts_in
from harness_adapters.shared.model_providers import provider_footprint
from harness_adapters.shared.set_up import commands_in, entries_holding, paths_named_in
from harness_adapters.shared.users_files import imports_of, is_users
from policies.formats.documents import parse_json, read_mapping, read_text
from policies.world import World, expand

_LOGINS = ("oauth_creds.json", "google_accounts.json")
_KEYS = "gemini-credentials.json"
_TRUST, _TRUST_PATH, _STATE = "trustedFolders.json", "GEMINI_CLI_TRUSTED_FOLDERS_PATH", "state.json"
_LINKED = ("agents", "commands", "extensions", "hooks", "policies", "keybindings.json", "installation_id", _KEYS)
# It rewrites these, so a seat has copies.
_ANSWERS = (_STATE, "trusted_hooks.json", "policy_integrity.json", "acknowledgments/agents.json")
_NOT_LINKED = (
    *(*_LOGINS, *_ANSWERS, "acknowledgments", _TRUST, SETTINGS, ".env", "skills", CONVERSATIONS, "projects.json"),
    config.SWITCHES,  # it would switch off a role's server of the same name
)
_GOOGLE_LOGIN_HOSTS = ("cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com")
_PORTABLE = (("ui", "theme"), ("model", "name"), ("general", "vimMode"), ("security", "auth", "selectedType"))


def personal(world: World) -> Personal:
    real = config_directory(world)
    files = [real / name for name in config.context_names(config.users_settings(world)) if "/" not in name]
    # Gemini imports nothing from outside the directory that it runs from, so what these import is joined too.
    imported = [path for path in imports_of(world, files) if path.is_relative_to(real)]
    return Personal(tuple(dict.fromkeys((*files, *imported))), (real.parent / ".agents/skills", real / "skills"))


def footprint(world: World) -> Footprint:
    real, settings, own = config_directory(world), config.users_settings(world), personal(world)
    filed = config.variables(world)

    def variable(name: str) -> str:
        return world.variable(name) or filed.get(name, "")

    def env_file(is_secret: IsSecret) -> bytes | None:
        text = read_text(world, real / ".env") or ""
        return None if (less := config.less_others_secrets(text, is_secret)) == text else less.encode()

    method = table_at(settings, "security", "auth").get("selectedType")
    is_vertex = method == "vertex-ai" or (not method and variable("GOOGLE_GENAI_USE_VERTEXAI") == "true")
    endpoints = map(variable, ("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT"))
    needs = provider_footprint(["google", *["google-vertex"] * is_vertex], endpoints)
    in_keyring = method == "gemini-api-key" and not variable("GEMINI_API_KEY") and world.kind(real / _KEYS) == "absent"
    without_servers = {key: value for key, value in settings.items() if key != "mcpServers"}
    named = [expand(world, path, real) for path in texts_in(settings.get("policyPaths"))]
    named += [expand(world, path, world.cwd) for path in [variable("GEMINI_SYSTEM_MD")] if "/" in path]
    return (
        DECLARATION.belongings(world)
        .footprint(pinned=())
        ._replace(
            reads=(
                *(real / name for name in (*_shown(world), *_LOGINS, SETTINGS, ".env")),
                *(path for path in (*config.extensions(world), *named) if is_users(world, path)),
                *own.instructions,
                *own.skills,
            ),
            runs=_commands(settings),
            copies={real / ".env": env_file}
            | ({real / SETTINGS: json.dumps(without_servers).encode()} if settings.get("mcpServers") else {}),
            hosts=(*needs.hosts, *_GOOGLE_LOGIN_HOSTS),
            grants=(() if variable("GOOGLE_API_KEY") else needs.grants) + ("keyring",) * in_keyring,
        )
    )


def _commands(settings: Table) -> tuple[str, ...]:
    tools = [table_at(settings, "tools").get(key) for key in ("discoveryCommand", "callCommand")]
    return (*commands_in(settings.get("hooks")), *texts_in(tools))


def _shown(world: World) -> list[str]:
    named = paths_named_in(world, _commands(config.users_settings(world)))
    scripts = [name for name in entries_holding(config_directory(world), named) if name not in _NOT_LINKED]
    return [*_LINKED, "system.md", *scripts]


def setup_in(seat: Seat, home: Path) -> Setup:
    """All but the settings, the instructions and the skills."""
    world, real = seat.world, config_directory(seat.world)
    but = (*_NOT_LINKED, *(path.relative_to(real).parts[0] for path in _instructions_to_copy(world)))
    entries: list[HomeEntry] = [
        *links_to_set_up(seat, real, FOLDER, _shown(world), but),
        link_to_conversations(seat, real / CONVERSATIONS, FOLDER),
        *_answers(seat),
    ]
    warnings: tuple[str, ...] = ()
    if (text := read_text(world, real / ".env")) is not None:
        entries.append(File(f"{FOLDER}/.env", less := config.less_others_secrets(text, seat.is_secret)))
        # It looks above the working directory first, and stops at the real file even if it cannot read that.
        if less != text and seat.lacks_mounts and world.cwd.is_relative_to(real.parent):
            warnings = (f"{real}/.env holds others' secrets, so Gemini cannot read it here; export what it needs",)
    # It saves a login by a rename, which replaces a link.
    logins = [Login(f"{FOLDER}/{name}", world.resolve(real / name), ("*",)) for name in _LOGINS if seat.conversations]
    entries += [Link(f"{FOLDER}/{name}", real / name, adopt=True) for name in _LOGINS if not logins]
    env = {HOME: str(home), _TRUST_PATH: None}
    return Setup(env=env, entries=tuple(entries), warnings=warnings, logins=tuple(logins))


def setup_without_home(seat: Seat, directory: Path) -> Setup:
    own, real = personal(seat.world), config_directory(seat.world)
    texts = {path: read_text(seat.world, path) for path in _instructions_to_copy(seat.world)}
    files = [File(str(path.relative_to(real.parent)), text) for path, text in texts.items() if text is not None]
    links = [Link(str(path.relative_to(real.parent)), path, firm=True) for path in own.skills]
    servers = {} if seat.is_role else table_at(config.users_settings(seat.world), "mcpServers")
    return setup_in(seat, directory) + Setup(entries=(*files, *links, settings_with(seat, servers)))


def _instructions_to_copy(world: World) -> list[Path]:
    """It imports no file that a link leads out of its directory. One in a folder that it loads is left there."""
    real, kept = config_directory(world), (*_shown(world), *_NOT_LINKED)
    return [path for path in personal(world).instructions if path.relative_to(real).parts[0] not in kept]


def settings_with(seat: Seat, servers: Table, policies: Sequence[str] = ()) -> Settings:
    data = read_mapping(seat.world, config_directory(seat.world) / SETTINGS, parse_json) or {}
    data = data | {"mcpServers": servers, "general": table_at(data, "general") | {"enableAutoUpdate": False}}
    if policies and seat.home:  # with any such path, it no longer reads the usual folder
        data["policyPaths"] = [
            *(texts_in(data.get("policyPaths")) or [str(seat.home / FOLDER / "policies")]),
            *policies,
        ]
    return Settings(f"{FOLDER}/{SETTINGS}", "json", data, (("mcpServers",), ("policyPaths",)), portable=_PORTABLE)


def _answers(seat: Seat) -> Iterator[Settings]:
    world, real = seat.world, config_directory(seat.world)
    for name in _ANSWERS:
        # The state changes at each start, and holds only which tips were shown.
        data = read_leniently(world.unrecorded() if name == _STATE else world, real / name, parse_json)
        yield Settings(f"{FOLDER}/{name}", "json", data, volatile=True)
    rules = read_leniently(world, world.cwd / (world.variable(_TRUST_PATH) or real / _TRUST), parse_json)
    here = {path: level for path, level in rules.items() if not seat.reach or _is_about_here(world, path, level)}
    yield Settings(f"{FOLDER}/{_TRUST}", "json", here, volatile=True, portable_here=((str(world.cwd),),))


def _is_about_here(world: World, path: str, level: object) -> bool:
    """The other rules would tell a confined seat of other projects."""
    folder = Path(path).parent if level == "TRUST_PARENT" else Path(path)
    return "\0" not in path and world.cwd.is_relative_to(world.unrecorded().resolve(world.cwd / folder))
