"""goose."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from harness_adapters.goose import config, home, scope, sessions, set_up, skills
from harness_adapters.goose.config import Config, filed_secrets, is_builtin, users_config
from harness_adapters.goose.declaration import CONFIG, PROVIDERS, GooseDeclaration, places
from harness_adapters.protocol import (
    Adapter,
    Arguments,
    ConversationStore,
    Footprint,
    Grammar,
    MockRun,
    Personal,
    Seat,
    Setup,
)
from harness_adapters.shared.loose_tables import Table, read_leniently
from harness_adapters.shared.model_providers import provider_footprint
from policies.errors import BadInput
from policies.formats.documents import parse_json, read_text
from policies.mcp.servers import SeatServer, Server
from policies.world import World, expand

_SESSION_VERBS = (None, "run", "s", "session")
_IDLE_VERBS = (
    *("--help", "-h", "--version", "-V", "completion", "configure", "help", "info", "lm", "local-models"),
    *("plugin", "recipe", "skills"),
)
_SEES_ALL_SKILLS = "this conversation began outside the role and lists other roles' skills; a new one does not"
_SCOPE_FLAGS = ("--no-profile", "--with-extension", "--with-streamable-http-extension")
_SECRET_SETTING = r"(?i)(key|token|secret|password)$"
_OBEYED = (
    *("config.yaml", "permission.yaml", "settings.json", ".goosehints", "AGENTS.md", "adversary.md"),
    *("agents", "custom_providers", "memory", "prompts", "recipes", "skills"),
)


class Goose(GooseDeclaration, Adapter):
    tested_version = "1.52.0"
    grammar = Grammar(
        verbs=("run", "s", "session", *_IDLE_VERBS),
        flags=dict.fromkeys((*_SCOPE_FLAGS, "--recipe", "import"), 0) | {"--provider": 1} | sessions.RESUME_FLAGS,
    )
    resume_words = ("session", "--resume")
    upkeep = (*_IDLE_VERBS, "doctor", "mcp", "update")
    own_servers = staticmethod(config.enabled_servers)

    def opening(self, message: str) -> tuple[str, ...]:
        return "run", "--interactive", "--text", message

    def follow_up(self, args: list[str], conversation: str) -> list[str]:
        return [*args, "--resume", f"--session-id={conversation}"]

    def footprint(self, world: World, arguments: Arguments) -> Footprint:
        own, config = self.belongings(world), users_config(world)
        directory, data, provider = config.path.parent, places(world).data, _chosen_provider(config, world, arguments)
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
        has_secrets = any(
            path == config.path and not is_builtin(entry) for path, entry in config.extensions().values()
        ) or any(re.search(_SECRET_SETTING, str(name)) for name in config.layers[config.path])
        loaded = set_up.loaded(world, config, obeyed)
        return own.footprint(tuple(obeyed))._replace(
            writable=(places(world).config,),
            server_secrets=(own.server_secrets if has_secrets else ()) + home.backups(world),
            reads=(*loaded.reads, data / "models"),
            runs=loaded.runs,
            copies=loaded.copies,
            hosts=needs.hosts,
            grants=needs.grants + ("keyring",) * in_keyring,
            unless_filed=("keyring", key) if uses_keyring else None,
            variables=tuple(dict.fromkeys(filter(None, (*own.variables, key)))),
            # An empty `adversary.md` switches the reviewer on, with its default rules.
            stand_ins={"adversary.md": "remove", "permission.yaml": b"{}\n"},
        )

    def conversation_store(
        self, world: World, arguments: Arguments, directory: Path, checkouts: tuple[Path, ...]
    ) -> ConversationStore:
        own = places(world)
        typed = [path for path in [own.config / "history.txt"] if world.kind(path) == "file"]  # by earlier versions
        return ConversationStore(
            "harness_adapters.goose.carrier",
            {"data": own.data, "settings": own.config / "config.yaml"},
            writable=("apps", "sessions", "state"),
            closed=dict.fromkeys((own.data, own.state, *typed)),
            replaced={own.data / "apps": "apps", own.data / "sessions": "sessions", own.state: "state"},
            shared=home.sessions_of_roles(world),
        )

    def personal(self, world: World) -> Personal:
        own = places(world)
        names = users_config(world).context_files()
        hints = [own.config / name for name in names] + [own.agents / "AGENTS.md"] * ("AGENTS.md" in names)
        instructions = dict.fromkeys(path for each in hints for path in config.with_imports(world, each))
        shared = [world.home / folder for folder in (".claude/skills", ".config/agents/skills")]
        return Personal(tuple(instructions), (world.home / ".agents/skills", own.config / "skills", *shared))

    def home_setup(self, seat: Seat) -> Setup:
        if not seat.home or not seat.staged:
            return Setup(env={"GOOSE_PATH_ROOT": None})
        return home.home_setup(seat, seat.home, self.brings_own_scope(seat.arguments))

    setup_without_home = staticmethod(home.setup_without_home)

    def brings_own_scope(self, arguments: Arguments) -> bool:
        return arguments.has(*_SCOPE_FLAGS)

    def connects_to(self, world: World, arguments: Arguments, server: Server) -> bool:
        return scope.connects_to(server)

    def scope(self, seat: Seat, servers: Sequence[SeatServer]) -> Setup:
        world, arguments = seat.world, seat.arguments
        if arguments.verb in _IDLE_VERBS:
            return Setup()
        if arguments.verb not in _SESSION_VERBS:
            raise BadInput("goose can be held to a role's servers only after `run` or `session`; put one of them first")
        if seat.staged and arguments.verb != "run" and arguments.has("import"):
            raise BadInput("an imported conversation would bring its own servers into the role; import it with goose")
        resumed = self._resume_setup(seat, servers) if sessions.resumes(arguments) else Setup()
        prepared = seat.prepared_home
        settings = Config(world, prepared / CONFIG if prepared else places(world).config)
        provider = _chosen_provider(settings, world, arguments)
        if not self.brings_own_scope(arguments) and _starts_own_servers(provider, bool(servers)):
            raise BadInput(
                f"goose's provider {provider} is another agent, which would start its own MCP servers; "
                "launch that harness in the role, choose another --provider, or accept them with --no-profile"
            )
        builtins = settings.builtins()
        if skills.are_listed(seat):
            builtins[skills.EXTENSION] = {"enabled": False, "type": "platform", "name": skills.EXTENSION}
        setup = _after_verb(arguments) + scope.scope_setup(seat, servers, builtins) + resumed
        if ".goosehints" not in (names := settings.context_files()):
            setup += Setup(env={"CONTEXT_FILE_NAMES": json.dumps([".goosehints", *names])})
        return setup

    def _resume_setup(self, seat: Seat, servers: Sequence[SeatServer]) -> Setup:
        """Check the extensions that a conversation was saved with, which goose starts again whatever the flags say."""
        directory = home.sessions_directory(seat, self.brings_own_scope(seat.arguments))
        conversations = sessions.candidates(directory, seat.arguments)
        scope.check_resume(seat, servers, conversations)
        with_skills = [each for each in conversations if each.has(skills.EXTENSION) and skills.are_listed(seat)]
        if directory != home.roles_sessions(seat):
            seat.world.distrust()  # anything may add a conversation there before the next launch
            # The user's own conversation must stay as the bare harness saved it.
            return Setup(warnings=(_SEES_ALL_SKILLS,) if with_skills else ())
        for conversation in () if seat.dry_run else with_skills:
            sessions.drop_extension(directory, conversation, skills.EXTENSION)
        return Setup()

    def with_note(self, seat: Seat, setup: Setup, note: str) -> Setup:
        """Use the text that goose's `tom` extension adds to every turn: `--system` may clash with the caller's."""
        world = seat.world
        if seat.arguments.verb not in _SESSION_VERBS:
            return setup
        env = {"GOOSE_MOIM_MESSAGE_TEXT": note}
        if world.variable("GOOSE_MOIM_MESSAGE_TEXT"):
            named = world.variable("GOOSE_MOIM_MESSAGE_FILE")
            users = read_text(world, expand(world, named, world.cwd)) if named else None
            env = {"GOOSE_MOIM_MESSAGE_FILE": str(seat.store("notes", ".md", f"{note}\n\n{users or ''}"))}
        start = setup if setup.after_verb else _after_verb(seat.arguments) + setup
        return start + Setup(("--with-builtin=tom",), env)

    def mock_run(self, url: str) -> MockRun:
        def own(words: list[str]) -> Table:
            server = {"enabled": True, "type": "stdio", "name": "own", "cmd": words[0], "args": words[1:]}
            return {"extensions": {"own": server}}

        settings = {
            "GOOSE_PROVIDER": "openai",
            "GOOSE_MODEL": "gpt-4o",
            "OPENAI_HOST": url,
            "GOOSE_TELEMETRY_ENABLED": False,
        }
        env = {"GOOSE_DISABLE_KEYRING": "1", "GOOSE_TELEMETRY_OFF": "1"}
        return MockRun(env, ".config/goose/config.yaml", settings, ("run", "-t"), own)


def _after_verb(arguments: Arguments) -> Setup:
    return Setup(("session",) if arguments.verb is None else (), after_verb=True)


def _chosen_provider(config: Config, world: World, arguments: Arguments) -> str:
    given = arguments.values("--provider") or [world.variable("GOOSE_PROVIDER") or ""]
    return str(given[-1] or config.get("active_provider") or config.get("GOOSE_PROVIDER") or "")


def _starts_own_servers(provider: str, is_given_servers: bool) -> bool:
    """Whether the provider is another harness that starts its own servers. Claude Code does if given none."""
    if provider == "claude-code":
        return not is_given_servers
    return provider in ("codex", "cursor-agent", "gemini-cli") or provider.endswith("-acp")


ADAPTER = Goose()
