"""Codex in a session home, and the conversations that it shares with the real one."""

import os
from pathlib import Path
from typing import Any

from harness_adapters.codex import config, conversations, set_up
from harness_adapters.codex.config import CodexConfig, override
from harness_adapters.codex.declaration import CONFIG, DECLARATION, INSTRUCTIONS, LOGINS, SHARED_FILES, codex_home
from harness_adapters.protocol import Arguments, File, HomeEntry, Link, Login, Replaced, Seat, Settings, Setup
from harness_adapters.shared.carrying import STEPS_FOR_AN_UPDATE, database
from harness_adapters.shared.loose_tables import Table, table_at
from policies import IS_MACOS
from policies.errors import BadInput
from policies.formats.git_layout import main_checkout
from policies.world import World, repository_root

# `packages` is the daemon's install, and `skills` is where Codex unpacks its own. A linked cache could not be renewed.
_NOT_LINKED = (*INSTRUCTIONS, config.CLOUD_CACHE, ".env", "packages", "skills")
_STORE = "cli_auth_credentials_store"
_TO_A_FILE = f'set {_STORE} = "file" in config.toml and run codex login'
_PATH_KEYS = (*set_up.PATH_KEYS, "writable_roots")
_PORTABLE = (("model",), ("model_reasoning_effort",), ("model_verbosity",), ("notice",), ("tui", "theme"))
# These look up an earlier conversation.
LOOKUP_VERBS = ("resume", "fork", "archive", "unarchive", "delete")

_TO_THE_REAL_HOME = """
UPDATE threads SET rollout_path = :real || substr(rollout_path, instr(rollout_path, :folder) + length('/.codex'))
WHERE instr(rollout_path, :homes) = 1 AND instr(rollout_path, :folder) > length(:homes)
"""


def seat_directory(seat: Seat) -> Path:
    """The `CODEX_HOME` of this seat. Codex resolves it before naming anything after it."""
    if seat.home is None:
        return codex_home(seat.world)
    # In a staged home `.codex` is a real directory, whatever the last seat left there.
    return seat.world.resolve(seat.home) / ".codex" if seat.staged else seat.world.resolve(seat.home / ".codex")


def home_setup(seat: Seat, home: Path) -> Setup:
    world, real, directory = seat.world, codex_home(seat.world), seat_directory(seat)
    _watch_other_homes(seat, home)
    setup = Setup(env={"CODEX_HOME": str(directory)})
    if not seat.staged:
        if world.kind(directory) != "directory":
            raise BadInput(f"{directory} is not a directory, and Codex does not create it; create it")
        return setup
    layers = config.user_layers(world, real, seat.arguments)
    setup += _from_real_home(seat, layers) + _skills(seat, home)
    if is_in_keyring(world, layers):
        return setup + _without_login(f"your keyring login ({_TO_A_FILE}, or use --repo-scope --allow keyring)")
    return setup


def _skill_rules(seat: Seat) -> list[Table]:
    """Rules that switch off other roles' skills in `~/.agents/skills`, which Codex reads by itself."""
    unwanted = [skill for skill in seat.skills.unwanted if skill.parent == seat.world.home / ".agents/skills"]
    return [{"path": str(skill / "SKILL.md"), "enabled": False} for skill in unwanted]


def _skills(seat: Seat, home: Path) -> Setup:
    """Link the role's skills. Codex lists a skill once, however many links lead to it."""
    off = _skill_rules(seat)
    link = Link(".codex/skills/role", home / ".agents/skills", firm=True)
    return Setup(override("skills.config", off) if off else (), entries=(link,))


def setup_without_home(seat: Seat, directory: Path) -> Setup:
    """Carry all of the user's set-up into a directory where Codex can keep its helpers, snapshots and trust."""
    world, real = seat.world, codex_home(seat.world)
    _watch_other_homes(seat, directory)
    layers = config.user_layers(world, real, seat.arguments)
    if is_in_keyring(world, layers):
        return Setup(withheld=(f"your keyring login, unless you pass --allow keyring (or {_TO_A_FILE})",))
    home = world.resolve(directory) / ".codex"
    names = (*INSTRUCTIONS, *(f"skills/{name}" for name in world.entries(real / "skills", (".",))))
    entries: tuple[HomeEntry, ...] = (
        *(Link(f".codex/{name}", real / name, firm=True) for name in names),
        *(staged_settings(seat, home, layer, layer.servers) for layer in layers),
    )
    return _from_real_home(seat, layers) + Setup(env={"CODEX_HOME": str(home)}, entries=entries)


def _login_store(world: World, layers: list[CodexConfig]) -> object:
    return config.last_value([*config.with_admin_layers(world, layers), config.requirements(world)], _STORE)


def _without_login(phrase: str) -> Setup:
    return Setup(withheld=(phrase,), warnings=(f"this seat does not get {phrase}",))


def is_in_keyring(world: World, layers: list[CodexConfig]) -> bool:
    """Whether the login is in the keyring, where it is filed under the real home's path and no seat finds it."""
    store = _login_store(world, layers)
    return store == "keyring" or (store == "auto" and world.kind(codex_home(world) / "auth.json") == "absent")


def _provider(seat: Seat) -> tuple[str, Table]:
    layers = config.user_layers(seat.world, codex_home(seat.world), seat.arguments)
    return config.chosen_provider(config.with_admin_layers(seat.world, layers), seat.arguments)


def _dotenv(seat: Seat) -> list[HomeEntry]:
    """Codex loads this file into its environment."""
    world, real = seat.world, codex_home(seat.world) / ".env"
    if world.kind(real) != "file":
        return []
    if not seat.reach:
        return [Link(".codex/.env", real)]
    own = (*DECLARATION.belongings(world).variables, *config.key_variables(_provider(seat)[1]))
    text = (world.read(real) or b"").decode(errors="surrogateescape")
    return [File(".codex/.env", set_up.dotenv_without_secrets(text, own, seat.is_secret))]


def _from_real_home(seat: Seat, layers: list[CodexConfig]) -> Setup:
    world, real = seat.world, codex_home(seat.world)
    own = conversations.own_files(seat)
    databases = own or config.database_directory(world, config.with_admin_layers(world, layers))
    names = [name for name in config.lasting_entries(world) if name not in _NOT_LINKED and CONFIG not in name]
    logins = _own_logins(seat)
    store = own.parent if own and seat.lacks_mounts else real
    links = [
        *(Link(f".codex/{name}", real / name) for name in names),
        *(Link(f".codex/{name}", (own or real) / name) for name in SHARED_FILES),
        *(
            Link(f".codex/{name}", (real if name in config.LOCKS else store) / name, create=True)
            for name in config.SHARED_FOLDERS
        ),
        # Firm, because the scope is worked out from the real ones.
        *(Link(f".codex/{name}", real / name, create=True, firm=True) for name in config.PLUGIN_FOLDERS),
        *(Link(f".codex/{name}", real / name, adopt=True) for name in LOGINS if name not in logins),
    ]
    withheld = ["startup tips (set tui.show_tooltips = true)" for layer in layers if _hides_tips(layer)]
    # Otherwise a refreshed token would move to the keyring under this home's name, and the real file go stale.
    stays_in_its_file = _login_store(world, layers) == "auto" and not is_in_keyring(world, layers)
    return Setup(
        args=override(_STORE, "file") if stays_in_its_file else (),
        # The database lists the conversations: with one of its own, `resume --last` would pick an older one.
        env={"CODEX_SQLITE_HOME": str(databases)},
        entries=(*links, *_dotenv(seat)),
        withheld=tuple(withheld),
        logins=tuple(logins.values()),
        replaced=(Replaced(real, config.LOCKS),) if len(logins) == len(LOGINS) else (),
        links_to_store=True,
    )


def _own_logins(seat: Seat) -> dict[str, Login]:
    """The files that the seat gets copies of. Landlock could open them only with all that lies beside them."""
    world, (own, servers) = seat.world, LOGINS
    real = world.resolve(codex_home(world))
    own_is_link, servers_is_link = world.links(real, LOGINS)
    if not seat.conversations or servers_is_link:
        return {}
    patterns = ("{}", "{}|*")
    logins = {servers: Login(f".codex/{servers}", real / servers, (), patterns, is_covered=not seat.lacks_mounts)}
    if not seat.lacks_mounts or IS_MACOS:  # `auth.json` stays the real one, whose lock all sessions share
        return logins
    return {} if own_is_link else {own: Login(f".codex/{own}", real / own, ("*",)), **logins}


def _hides_tips(layer: CodexConfig) -> bool:
    """Whether to switch startup tips off: Codex counts them in this file, and each count makes a launch cold."""
    return layer.path.name == CONFIG and "show_tooltips" not in table_at(layer.table, "tui")


def staged_settings(seat: Seat, home: Path, layer: CodexConfig, servers: dict[str, Table]) -> Settings:
    """One of the user's configuration files as the seat gets it, with `servers` in place of its own."""
    world = seat.world
    table = {key: _anchored(key, value, layer.path.parent) for key, value in layer.table.items()}
    table = set_up.without_secrets(table, _provider(seat)[0], seat.is_secret)
    table.pop("mcp_servers", None)
    if servers:
        table["mcp_servers"] = servers
    # They are in a flag too, but the caller's own flag for that key would replace ours.
    own = table_at(table, "skills").get("config", [] if layer.path.name == CONFIG else None)
    if isinstance(own, list) and (off := _skill_rules(seat)):
        table["skills"] = {**table_at(table, "skills"), "config": [*own, *off]}
    if "sqlite_home" in table and (databases := conversations.own_files(seat)):  # it outranks the variable
        table["sqlite_home"] = str(databases)
    if "log_dir" in table:  # the interface does not start where it cannot write its log
        table["log_dir"] = str(home / "log")
    if _hides_tips(layer):
        table["tui"] = {**table_at(table, "tui"), "show_tooltips": False}
    if trust := table_at(table, "hooks", "state"):
        table["hooks"] = {**table["hooks"], "state": _moved_trust(world, trust, home)}
    root = repository_root(world)
    here = (root and main_checkout(world, root), root, world.cwd)
    trust_here = tuple(("projects", str(each), "trust_level") for each in here if each)
    fixed = (("mcp_servers",), ("project_root_markers",))
    return Settings(f".codex/{layer.path.name}", "toml", table, fixed, portable=_PORTABLE, portable_here=trust_here)


def _anchored(key: str, value: Any, directory: Path) -> Any:
    """Make absolute each relative path that leaves `directory`, since from the copy it would lead nowhere."""
    if isinstance(value, dict):
        return {name: _anchored(name, each, directory) for name, each in value.items()}
    if isinstance(value, list):
        return [_anchored(key, each, directory) for each in value]
    is_path = isinstance(value, str) and (key.endswith("_file") or key in _PATH_KEYS)
    return os.path.normpath(directory / value) if is_path and os.path.normpath(value).startswith("..") else value


def _moved_trust(world: World, trust: Table, directory: Path) -> Table:
    """Repeat each hook's trust under its path in `directory`, since Codex trusts a hook by its file's path."""
    real = codex_home(world)
    prefixes = {f"{real}/", f"{world.resolve(real)}/"}
    moved = {
        f"{directory}/{key.removeprefix(prefix)}": value
        for key, value in trust.items()
        for prefix in sorted(prefixes)
        if key.startswith(prefix)
    }
    return trust | moved


def record_real_paths(world: World, arguments: Arguments) -> bool:
    """Point Codex's database at each conversation's real path. False if some may be left.

    Codex records the path through the staged home, which other seats cannot see and `gc` removes.
    """
    import sqlite3

    real, homes = world.resolve(codex_home(world)), world.resolve(world.state / "homes")
    try:
        layers = config.with_admin_layers(world, config.user_layers(world, real, arguments))
        databases = list(config.database_directory(world, layers).glob("state_*.sqlite"))
    except (BadInput, OSError):
        return False
    is_done = True
    # Seats can write here, so it may be a link to another database.
    for path in (each for each in databases if not each.is_symlink() and each.is_file()):
        try:
            with database(path.parent.resolve() / path.name, steps=STEPS_FOR_AN_UPDATE) as connection:
                connection.execute("PRAGMA busy_timeout = 1000")  # the next launch tries again
                for folder in ("/.codex/sessions/", "/.codex/archived_sessions/"):
                    connection.execute(_TO_THE_REAL_HOME, {"real": str(real), "homes": f"{homes}/", "folder": folder})
        except sqlite3.Error:  # busy, or of another shape
            is_done = False
    return is_done


def _watch_other_homes(seat: Seat, own: Path) -> None:
    """Make a plan that resumes expire when Codex runs in another home, and so records paths through that one.

    That may be another harness's home, where `.codex` is a link to the real directory.
    """
    if seat.conversations or not seat.arguments.has(*LOOKUP_VERBS):  # the carrier corrects the paths in a store
        return
    world, homes = seat.world, seat.world.state / "homes"
    # Every home has a ledger here. A nested seat's home is elsewhere, so it is never seen to be idle.
    names = [name.removesuffix(".json") for name in world.entries(homes) if name.endswith(".json")]
    if not all(_is_idle(world, homes / name) for name in names if name != own.name):
        world.distrust()


def _is_idle(world: World, home: Path) -> bool:
    """Whether no Codex runs in `home`. A run keeps helpers in `tmp/arg0*`, so it also changes the date there."""
    scratch = home / ".codex/tmp"
    try:
        if any(world.links(home, (".codex",))):  # the real `tmp` is read-only in a sandbox, so a run leaves no trace
            return False
        folders = [scratch / name for name in world.entries(scratch) if name.startswith("arg0")]
        return bool(folders) and all(world.modified(each) and not world.entries(each) for each in folders)
    except OSError:
        return False
