"""OpenCode."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness_adapters.opencode import config, declaration, scope, set_up, store
from harness_adapters.opencode.declaration import GLOBAL_FILES, OpenCodeDeclaration, config_directory
from harness_adapters.protocol import (
    MOCK_KEY,
    Adapter,
    Arguments,
    ConversationStore,
    File,
    Footprint,
    Grammar,
    HomeEntry,
    Link,
    MockRun,
    Personal,
    Seat,
    Settings,
    Setup,
    linked_entries,
)
from harness_adapters.shared.loose_tables import Table, read_leniently, table_at
from harness_adapters.shared.model_providers import PROVIDER_VARIABLES, provider_footprint
from policies.errors import BadInput
from policies.formats.documents import parse_json
from policies.mcp.servers import SeatServer
from policies.world import World, directory_from

_SKILLS = ("skills", "skill")
_NOT_LINKED = (*GLOBAL_FILES, *_SKILLS, "AGENTS.md", "node_modules", "package.json", "package-lock.json")
_CONFIG, _STATE = ".config/opencode", ".local/state/opencode"
_IGNORED = "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n"
_PREFERENCES = {"kv.json": (("theme",), ("theme_mode",)), "model.json": (("recent",), ("favorite",), ("variant",))}
_PLUGIN_LIBRARY_INSTALLED = json.dumps({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}})


class OpenCode(OpenCodeDeclaration, Adapter):
    tested_version = "1.19.5"
    grammar = Grammar(
        verbs=("acp", "attach", "run"),
        flags={"--attach": 0, "--pure": 0, "acp": 0, "attach": 1, "--model": 1, "-m": 1},
    )
    resume_words = ("--continue",)
    upkeep = (
        *("--help", "-h", "--version", "-v", "auth", "providers", "completion", "db", "debug", "export", "import"),
        *("mcp", "models", "plug", "plugin", "session", "stats", "uninstall", "upgrade"),
    )
    own_servers = staticmethod(config.enabled_servers)

    def opening(self, message: str) -> tuple[str, ...]:
        return "--prompt", message

    def follow_up(self, args: list[str], conversation: str) -> list[str]:
        return [*args, f"--session={conversation}"]

    def footprint(self, world: World, arguments: Arguments) -> Footprint:
        own, directories = self.belongings(world), declaration.config_directories(world)
        # A checkout's files never widen reach, and a file that OpenCode cannot read configures nothing.
        try:
            layers, secret = config.user_layers(world), []
        except (BadInput, PermissionError):  # any of the files may then hold a secret
            layers, secret = [], list(own.server_secrets)
        users = [layer for layer in layers if layer.path.parent in directories]
        secret += [each.path for each in users if _holds_key(each) or config.servers_in(each)]
        # A staged home has its own copy of these, less the secret values.
        usual = [each for each in users if each.path.parent == config_directory(world)]
        staged = [each.path for each in usual if any(set_up.tools_variables(each.data))]
        provider, loaded = _provider(world, layers, arguments), set_up.loaded(world, layers)
        return own.footprint(pinned=())._replace(
            writable=(),  # `conversation_store` opens the logins
            logins=(*own.logins, *secret),
            server_secrets=tuple(staged) if layers else own.server_secrets,
            reads=loaded.reads,
            runs=loaded.runs,
            copies=loaded.copies,
            hosts=provider.hosts,
            grants=provider.grants,
            variables=(*own.variables, *_login_variables(world, layers)),
        )

    def conversation_store(
        self, world: World, arguments: Arguments, directory: Path, checkouts: tuple[Path, ...]
    ) -> ConversationStore:
        return store.conversation_store(world, directory)

    def personal(self, world: World) -> Personal:
        extra = config.extra_directory(world)
        candidates = [(extra or config_directory(world)) / "AGENTS.md"]
        if "CLAUDE.md" in config.instruction_names(world):
            candidates.append(world.home / ".claude/CLAUDE.md")
        first = next((path for path in candidates if world.kind(path) == "file"), None)
        own = [directory / name for directory in declaration.config_directories(world) for name in _SKILLS]
        shared = [world.home / folder for folder in config.skill_folders(world)]
        # With OPENCODE_CONFIG_DIR, OpenCode passes over the staged file and finds the user's by itself.
        return Personal((first,) if first and not extra else (), (*own, *shared))

    def downloads(self, world: World) -> list[str]:
        """The list of models, ripgrep and language servers, and the plugins and providers that come from npm."""
        cache = directory_from(world, "XDG_CACHE_HOME", ".cache")
        folders = ["opencode/bin", "opencode/packages"]
        found = ["opencode/models.json"] * (world.kind(cache / "opencode/models.json") == "file")
        for folder in folders:
            for name in world.entries(cache / folder, (".",)):
                (folders if name.startswith("@") else found).append(f"{folder}/{name}")
        return found

    def startup_files(self, seat: Seat) -> dict[Path, str]:
        world = seat.world
        usual, *others = declaration.config_directories(world)
        directories = [config.extra_directory(world), None if seat.home else usual]
        directories += [] if seat.prepared_home else others
        if config.reads_project(world):
            projects = (up / ".opencode" for up in config.project_directories(world))
            directories += [
                each for each in projects if world.kind(each) == "directory" and world.resolve(each) == each
            ]
        return {directory / ".gitignore": _IGNORED for directory in directories if directory}

    def home_setup(self, seat: Seat) -> Setup:
        world = seat.world
        env = {"OPENCODE_DISABLE_AUTOUPDATE": "1"}
        if seat.prepared_home and world.kind(seat.prepared_home / ".local/share/opencode") == "absent":
            env["XDG_DATA_HOME"] = str(declaration.data_directory(world).parent)
        if not seat.staged:
            return Setup(env=env)
        entries = list(_from_real_home(seat))
        # Other programs follow these variables too. Until our plugin sets them back, links lead to the real files.
        for variable, place in (moved := config.moved_directories(seat)).items():
            env[variable] = f"{seat.home}/{place}"
            entries += linked_entries(world, directory_from(world, variable, place), place, but=("opencode",))
        if "XDG_STATE_HOME" in moved:
            entries += _preferences(world)
        if seat.home and seat.conversations and "XDG_DATA_HOME" in moved:
            entries += store.links(seat.home, seat.conversations)
        return Setup(env=env, entries=tuple(entries), links_to_store=True)

    def brings_own_scope(self, arguments: Arguments) -> bool:
        """A server that is attached to has its own servers, and an ACP client sends its own."""
        if arguments.verb == "run":  # its other words are the prompt
            return arguments.has("--attach")
        attaches = any("://" in word for word in arguments.values("attach"))
        return attaches or arguments.verb == "attach" or arguments.has("--attach", "acp")

    def scope(self, seat: Seat, servers: Sequence[SeatServer]) -> Setup:
        return scope.scope_setup(seat, servers) + Setup(env={"OPENCODE_DISABLE_AUTOUPDATE": "1"})

    def with_note(self, seat: Seat, setup: Setup, note: str) -> Setup:
        if not scope.has_room(seat.world):
            return setup
        return scope.extended(seat, setup, {"instructions": [str(seat.store("notes", ".md", note))]})

    def mock_run(self, url: str) -> MockRun:
        def own(words: list[str]) -> Table:
            return {"mcp": {"own": {"type": "local", "command": words}}}

        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "models": {"m": {}, "other": {}},
            "options": {"baseURL": f"{url}/v1", "apiKey": MOCK_KEY},
        }
        settings = {
            "$schema": "https://opencode.ai/config.json",
            "model": "mock/m",
            "share": "disabled",
            "provider": {"mock": provider},
        }
        env = {
            f"OPENCODE_DISABLE_{each}": "1"
            for each in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        }
        args = ("run", "--title", "test")  # a title saves the request that would make one up
        return MockRun(env | {"npm_config_offline": "true"}, ".config/opencode/opencode.json", settings, args, own)


def _from_real_home(seat: Seat) -> Iterator[HomeEntry]:
    world, real = seat.world, config_directory(seat.world)
    names = world.entries(real)
    yield from linked_entries(world, real, _CONFIG, but=_NOT_LINKED)
    for name in GLOBAL_FILES:
        if (data := config.read_config(world, real / name) if name in names else None) is not None:
            data = set_up.less_others_secrets(data, seat.is_secret)
            # The last matching rule wins, so a merge must not reorder them.
            fixed = (("mcp",), ("permission",), ("agent", "*", "permission"))
            yield Settings(f"{_CONFIG}/{name}", "json", config.SCHEMA | config.anchored(data, real), fixed)
    # With any plugin, ours too, OpenCode waits for npm unless a directory looks installed. Linked plugins and
    # tools import from beside their real files, so nothing is needed here.
    yield File(f"{_CONFIG}/package-lock.json", _PLUGIN_LIBRARY_INSTALLED)
    if "node_modules" in names:
        yield Link(f"{_CONFIG}/node_modules", real / "node_modules")
    else:
        yield File(f"{_CONFIG}/node_modules/.keep", "")


def _preferences(world: World) -> Iterator[HomeEntry]:
    """The theme and model chosen in the interface. The locks go with the login, which is shared."""
    real = declaration.state_directory(world)
    yield Link(f"{_STATE}/locks", real / "locks", create=True)
    for name, portable in _PREFERENCES.items():
        data = read_leniently(world, real / name, parse_json)
        yield Settings(f"{_STATE}/{name}", "json", data, volatile=True, portable=portable)


def _provider(world: World, layers: list[config.OpenCodeConfig], arguments: Arguments) -> Footprint:
    models = [layer.data.get(key) for layer in layers for key in ("model", "small_model")]
    models += [table_at(agent).get("model") for layer in layers for agent in table_at(layer.data, "agent").values()]
    models += arguments.values("--model", "-m")
    chosen = {config.filled(world, model).partition("/")[0] for model in models if isinstance(model, str)}
    tables = [table for layer in layers for table in table_at(layer.data, "provider").items()]
    urls = [
        url for _, table in tables for url in (table_at(table, "options").get("baseURL"), table_at(table).get("api"))
    ]
    needs = provider_footprint(
        chosen | {name for name, _ in tables}, [config.filled(world, url) for url in urls if isinstance(url, str)]
    )
    # These open hosts but give no grant, or a seat could get one by writing a login.
    available = set(config.logins(world))
    if not chosen:  # OpenCode then takes any provider whose key it finds, else its own
        keys = [name for name in PROVIDER_VARIABLES if name.endswith("_API_KEY") and world.variable(name)]
        available |= {"opencode", *(name.partition("_")[0].lower() for name in keys)}
    hosts = {*needs.hosts, *provider_footprint(available, ()).hosts}
    return needs._replace(hosts=tuple(sorted(hosts)))


def _login_variables(world: World, layers: list[config.OpenCodeConfig]) -> list[str]:
    """Those that the user's own providers take their keys from, and the inline config, which may hold a key."""
    providers = [table for layer in layers for table in table_at(layer.data, "provider").values()]
    listed = [names for table in providers if isinstance(names := table_at(table).get("env"), list)]
    inline = [config.CONTENT] if world.variable(config.CONTENT) else []
    return [*config.referenced_variables(providers), *(str(name) for names in listed for name in names), *inline]


def _holds_key(layer: config.OpenCodeConfig) -> bool:
    keys = (table_at(table, "options").get("apiKey") for table in table_at(layer.data, "provider").values())
    return any(isinstance(key, str) and not key.startswith(("{env:", "{file:")) for key in keys)


ADAPTER = OpenCode()
