"""goose."""

import json
from collections.abc import Sequence

from harness_adapters.goose import config, home, scope, sessions, skills
from harness_adapters.goose.config import Config, users_config
from harness_adapters.goose.declaration import CONFIG, GooseDeclaration, places
from harness_adapters.goose.footprint import chosen_provider, footprint_of, starts_own_servers
from harness_adapters.protocol import Adapter, Arguments, Grammar, Personal, Seat, Setup
from policies.errors import BadInput
from policies.formats.documents import read_text
from policies.mcp.servers import Server
from policies.world import World, expand

_SESSION_VERBS = (None, "run", "s", "session")
_IDLE_VERBS = (
    *("--help", "-h", "--version", "-V", "completion", "configure", "help", "info", "lm", "local-models"),
    *("plugin", "recipe", "skills"),
)
_SCOPE_FLAGS = ("--no-profile", "--with-extension", "--with-streamable-http-extension")


class Goose(GooseDeclaration, Adapter):
    tested_version = "1.52.0"
    grammar = Grammar(
        verbs=("run", "s", "session", *_IDLE_VERBS),
        flags=dict.fromkeys((*_SCOPE_FLAGS, "--recipe", "import"), 0) | {"--provider": 1} | sessions.RESUME_FLAGS,
    )
    upkeep = (*_IDLE_VERBS, "doctor", "mcp", "update")
    footprint = staticmethod(footprint_of)
    own_servers = staticmethod(config.enabled_servers)

    def opening(self, message: str) -> tuple[str, ...]:
        return "run", "--interactive", "--text", message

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

    def brings_own_scope(self, arguments: Arguments) -> bool:
        return arguments.has(*_SCOPE_FLAGS)

    def scope(self, seat: Seat, servers: Sequence[Server]) -> Setup:
        world, arguments = seat.world, seat.arguments
        if arguments.verb in _IDLE_VERBS:
            return Setup()
        if arguments.verb not in _SESSION_VERBS:
            raise BadInput("goose can be held to a role's servers only after `run` or `session`; put one of them first")
        if seat.staged and arguments.verb != "run" and arguments.has("import"):
            raise BadInput("an imported conversation would bring its own servers into the role; import it with goose")
        if sessions.resumes(arguments):
            directory = home.sessions_directory(seat, self.brings_own_scope(arguments))
            scope.check_resume(seat, servers, directory)
            if directory != home.roles_sessions(seat):
                world.distrust()  # anything may add a conversation there before the next launch
        prepared = seat.prepared_home
        settings = Config(world, prepared / CONFIG if prepared else places(world).config)
        provider = chosen_provider(settings, world, arguments)
        if not self.brings_own_scope(arguments) and starts_own_servers(provider, bool(servers)):
            raise BadInput(
                f"goose's provider {provider} is another agent, which would start its own MCP servers; "
                "launch that harness in the role, choose another --provider, or accept them with --no-profile"
            )
        builtins = settings.builtins()
        if skills.are_listed(seat):
            builtins[skills.EXTENSION] = {"enabled": False, "type": "platform", "name": skills.EXTENSION}
        setup = _after_verb(arguments) + scope.scope_setup(seat, servers, builtins)
        if ".goosehints" not in (names := settings.context_files()):
            setup += Setup(env={"CONTEXT_FILE_NAMES": json.dumps([".goosehints", *names])})
        return setup

    def with_note(self, seat: Seat, setup: Setup, note: str) -> Setup:
        """Through the text that `tom` adds to every turn: `--system` cannot go with the caller's or a recipe."""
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


def _after_verb(arguments: Arguments) -> Setup:
    return Setup(("session",) if arguments.verb is None else (), after_verb=True)


ADAPTER = Goose()
