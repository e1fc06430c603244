"""Claude Code in a session home."""

import re
from pathlib import Path

from harness_adapters.claude import config, conversations, set_up
from harness_adapters.claude.carrier import project_name
from harness_adapters.claude.declaration import LOGIN, STATE, chosen_directory, config_directory, login_store
from harness_adapters.protocol import HomeEntry, Link, Login, Replaced, Seat, Settings, Setup
from harness_adapters.shared.loose_tables import Table, table_at, texts_in
from policies import IS_MACOS
from policies.formats.git_layout import checkouts_of
from policies.world import World, expand, repository_root

# With these, Claude loads no CLAUDE.md.
PLAIN_MODES = ("--bare", "--safe-mode")

_NOT_LINKED = (
    *("CLAUDE.md", "settings.json", "skills", "themes", "plugins"),
    # Sessions write to these, and the real ones are read-only in the sandbox.
    *("dev-mods", "stats-cache.json", *config.SESSIONS_OUTPUT),
)
_PREFERENCES = tuple((key,) for key in ("model", "effortLevel", "alwaysThinkingEnabled", "theme", "editorMode"))
# The warning about skipping permissions asks for a sandbox, so only a home that has one takes over the answer.
_SANDBOXED_PREFERENCES = (*_PREFERENCES, ("skipDangerousModePermissionPrompt",))
_SERVERS_LOGINS = ("mcpOAuth", "mcpOAuthClientConfig")
_ANSWERS = tuple(
    (key,)
    for key in (
        "hasCompletedOnboarding",
        "lastOnboardingVersion",
        "hasSeenAutoDefaultNudge",
        "customApiKeyResponses",
        "theme",
    )
)


def seat_directory(seat: Seat) -> Path:
    """The configuration directory that this seat's Claude reads."""
    if seat.home is None:
        return config_directory(seat.world)
    return chosen_directory(seat.world) or seat.home / ".claude"


def home_setup(seat: Seat, home: Path) -> Setup:
    world, directory = seat.world, seat_directory(seat)
    setup = Setup(env={"CLAUDE_CONFIG_DIR": str(directory), "AGENT_COMPOSE_CLAUDE_CONFIG_DIR": None}) + _role_by_flag(
        seat, home
    )
    if directory != home / ".claude":
        if world.resolve(directory / "CLAUDE.md") == world.resolve(home / ".claude/CLAUDE.md"):
            return setup
        # The role is still projected into the home, so Claude has to be sent there for it.
        return setup + Setup((f"--add-dir={home}",), {"CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1"})
    if not seat.staged:
        return setup
    state = config.read_state(world)
    withheld = ("claude.ai connectors",) if "oauthAccount" in state else ()
    return setup + _from_real_home(seat, directory, _without_servers(state)) + Setup(withheld=withheld)


def _role_by_flag(seat: Seat, home: Path) -> Setup:
    """Pass the role by flag, if the caller's flags keep Claude from loading the file that holds it."""
    flag, arguments = "--append-system-prompt-file", seat.arguments
    if config.reads_user_settings(arguments) and not arguments.has(*PLAIN_MODES):
        return Setup()
    if arguments.has(flag) or not seat.staged:
        return Setup(withheld=("the role's instructions (your flags keep Claude from loading them)",))
    return Setup((f"{flag}={home}/.claude/CLAUDE.md",))


def setup_without_home(seat: Seat, directory: Path) -> Setup:
    """Carry all of the user's set-up into a directory where Claude can save its state and scratch files."""
    world, real = seat.world, config_directory(seat.world)
    # The state holds the user's servers, which a launch with no role starts. So here it is an input.
    state = config.read_state(world, is_input=True)
    own = tuple(Link(f".claude/{name}", real / name, firm=True) for name in ("CLAUDE.md", "skills"))
    setup = Setup(env={"CLAUDE_CONFIG_DIR": str(directory / ".claude")}, entries=own)
    return _from_real_home(seat, directory / ".claude", state) + setup


def _from_real_home(seat: Seat, directory: Path, state: Table) -> Setup:
    world, real = seat.world, config_directory(seat.world)
    here = dict.fromkeys((config.project_root(world), repository_root(world) or world.cwd, world.cwd))
    trust = tuple(("projects", str(each), "hasTrustDialogAccepted") for each in here)
    state = _of_this_repository(world, state) if seat.reach else state
    names = config.lasting_entries(world)
    themes = world.entries(real / "themes") if "themes" in names else ()
    preferences = _SANDBOXED_PREFERENCES if seat.reach else _PREFERENCES
    entries: list[HomeEntry] = [
        *(Link(f".claude/{name}", real / name) for name in names if name not in _NOT_LINKED),
        *(Link(f".claude/themes/{name}", real / "themes" / name) for name in themes),
        Link(".claude/plugins", real / "plugins", create=True),
        *conversations.links(seat),
        Settings(".claude/settings.json", "json", _settings(seat, directory), portable=preferences),
        Settings(f".claude/{STATE}", "json", state, volatile=True, portable=_ANSWERS, portable_here=trust),
    ]
    # A link to the login would be replaced at the first refresh. On macOS the value as typed names the keychain
    # item, and an empty one names the default item.
    store = login_store(world) or ""
    env = {
        "CLAUDE_SECURESTORAGE_CONFIG_DIR": store,
        # An installed plugin is recorded by its full path, which has to outlive this home.
        "CLAUDE_CODE_PLUGIN_CACHE_DIR": str(config.plugins_directory(world)),
    }
    return Setup(env=env | _memory(world), entries=tuple(entries), links_to_store=True) + _own_login(seat, directory)


def _own_login(seat: Seat, directory: Path) -> Setup:
    """A copy of the login, with which the seat can do without the real directory. On macOS it is in the keychain."""
    world = seat.world
    real = world.resolve(expand(world, login_store(world) or "~/.claude", world.cwd)) / LOGIN
    if not seat.conversations or IS_MACOS or world.resolve(real) != real:
        return Setup()
    keys = ("*", *(f"!{section}/*" for section in _SERVERS_LOGINS))
    servers = tuple(f"{section}/{{}}|*" for section in _SERVERS_LOGINS)
    login = Login(f".claude/{LOGIN}", real, keys, servers, sections=_SERVERS_LOGINS, locks=(".oauth_refresh.lock",))
    replaced = tuple(map(Replaced, dict.fromkeys((world.resolve(config_directory(world)), real.parent))))
    return Setup(env={"CLAUDE_SECURESTORAGE_CONFIG_DIR": str(directory)}, logins=(login,), replaced=replaced)


def _memory(world: World) -> dict[str, str]:
    """The variable that tells Claude where its memory really is: it asks before it writes through a link."""
    name = "CLAUDE_CODE_REMOTE_MEMORY_DIR"
    # The variable also moves subagents' local memory, which would hide what this project holds.
    if world.variable(name) or world.kind(world.cwd / ".claude/agent-memory-local") != "absent":
        return {}
    return {name: str(config_directory(world))}


def _settings(seat: Seat, directory: Path) -> Table:
    """The user's settings, changed so that they mean in the seat what they mean outside."""
    world = seat.world
    settings = config.read_settings(world, config_directory(world))
    if memory := config.memory_directory(world, settings):
        settings["autoMemoryDirectory"] = str(memory)
    others = set_up.others_variables(settings, tuple(seat.reach.grants) if seat.reach else ())
    if secrets := [name for name, value in others.items() if seat.is_secret(name, value)]:
        settings["env"] = {name: value for name, value in settings["env"].items() if name not in secrets}
    own = table_at(settings, "permissions")
    settings["permissions"] = own | {"allow": [*texts_in(own.get("allow")), *_long_results(world, directory)]}
    return settings


def _long_results(world: World, directory: Path) -> list[str]:
    """Rules that let Claude read the long tool output that it saved. It would ask before reading through a link."""
    project = project_name(repository_root(world) or world.cwd)
    ends = (directory, config_directory(world), world.resolve(config_directory(world)))
    return [f"Read(/{_literal(each)}/projects/{project}*/*/tool-results/**)" for each in dict.fromkeys(ends)]


def _of_this_repository(world: World, state: Table) -> Table:
    """The state less what it says of other projects. Trust in a folder also holds for those beneath it."""
    checkouts, kept = checkouts_of(world.unrecorded(), repository_root(world) or world.cwd), {}
    for path, project in table_at(state, "projects").items():
        if any(map(Path(path).is_relative_to, checkouts)):
            kept[path] = project
        elif world.cwd.is_relative_to(path) and table_at(project).get("hasTrustDialogAccepted"):
            kept[path] = {"hasTrustDialogAccepted": True}
    return {key: value for key, value in state.items() if key != "githubRepoPaths"} | {"projects": kept}


def _without_servers(state: Table) -> Table:
    """The state less its MCP servers, so that their secrets stay out of the home."""
    projects = {path: _less_servers(table_at(project)) for path, project in table_at(state, "projects").items()}
    return {**_less_servers(state), "projects": projects}


def _less_servers(table: Table) -> Table:
    return {key: value for key, value in table.items() if key != "mcpServers"}


def ancestor_excludes(seat: Seat) -> list[str]:
    """Patterns that keep out the real `~/.claude`, which with a prepared HOME would load as a parent project's."""
    world, real = seat.world, seat.world.home / ".claude"
    if not seat.prepared_home or not world.cwd.is_relative_to(world.home):
        return []
    patterns = [_literal(real / "CLAUDE.md")] if world.kind(real / "CLAUDE.md") == "file" else []
    # Patterns also match through links. Rules that the seat links to load once, as the user's.
    if world.kind(real / "rules") == "directory":
        rules = seat_directory(seat) / "rules"
        if rules != real / "rules" and world.resolve(rules) != world.resolve(real / "rules"):
            patterns.append(f"{_literal(real / 'rules')}/**")
    return patterns


def _literal(path: Path) -> str:
    """A pattern for `path`. Claude turns backslashes into slashes, so a special character cannot be escaped."""
    return re.sub(r"[][(){}*!+@|]", "?", str(path))
