"""goose."""

import json
from collections.abc import Mapping, Sequence

from harness_adapters.goose import config, home, providers, scope, sessions, skills
from harness_adapters.goose.config import Config, places, users_config
from harness_adapters.goose.home import CONFIG, SKILLS
from harness_adapters.protocol import Adapter, Arguments, Footprint, Grammar, Personal, Seat, Setup
from policies.errors import BadInput
from policies.formats.documents import read_text
from policies.mcp.servers import FoundServer, Server
from policies.roles.layouts import Layout, LoadPoints
from policies.world import World, expand

_SESSION_VERBS = (None, "run", "s", "session")
_IDLE_VERBS = (
    *("--help", "-h", "--version", "-V", "completion", "configure", "help", "info", "lm", "local-models"),
    *("plugin", "recipe", "skills"),
)
_SCOPE_FLAGS = ("--no-profile", "--with-extension", "--with-streamable-http-extension")
_OBEYED = (
    *("config.yaml", "permission.yaml", "settings.json", ".goosehints", "AGENTS.md", "adversary.md"),
    *("agents", "custom_providers", "prompts", "recipes", "skills"),
)


class Goose(Adapter):
    name = "goose"
    tested_version = "1.52.0"
    layout = Layout(
        name,
        repo=LoadPoints(".goosehints", ".agents/skills", additions=("AGENTS.md",)),
        home=LoadPoints(f"{CONFIG}/.goosehints", SKILLS),
    )
    grammar = Grammar(
        verbs=("run", "s", "session", *_IDLE_VERBS),
        flags=dict.fromkeys((*_SCOPE_FLAGS, "--recipe", "import"), 0) | {"--provider": 1} | sessions.RESUME_FLAGS,
    )
    upkeep = (*_IDLE_VERBS, "doctor", "mcp", "update")
    workspace_sources: Mapping[str, tuple[str, ...]] = {
        "conventions": (".goosehints", "AGENTS.md"),
        "skills": (".goose/skills", ".agents/skills", ".claude/skills"),
        "agents": (".goose/agents", ".agents/agents", ".claude/agents"),
    }
    user_sources: Mapping[str, tuple[str, ...]] = {
        "conventions": (f"{CONFIG}/.goosehints", f"{CONFIG}/AGENTS.md", ".agents/AGENTS.md"),
        "skills": (".agents/skills", f"{CONFIG}/skills", ".claude/skills", ".config/agents/skills"),
        "agents": (".goose/agents", ".agents/agents", f"{CONFIG}/agents", ".claude/agents"),
    }

    def opening(self, message: str) -> tuple[str, ...]:
        return "run", "--interactive", "--text", message

    def personal(self, world: World) -> Personal:
        own = places(world)
        names = users_config(world).context_files()
        hints = [own.config / name for name in names] + [own.agents / "AGENTS.md"] * ("AGENTS.md" in names)
        instructions = dict.fromkeys(path for each in hints for path in config.with_imports(world, each))
        shared = [world.home / folder for folder in (".claude/skills", ".config/agents/skills")]
        return Personal(tuple(instructions), (world.home / ".agents/skills", own.config / "skills", *shared))

    def own_servers(self, world: World) -> list[FoundServer]:
        return config.enabled_servers(world)

    def footprint(self, world: World, arguments: Arguments) -> Footprint:
        own = places(world)
        settings = users_config(world)
        defines_servers = any(
            path == settings.path and not config.is_builtin(entry) for path, entry in settings.extensions().values()
        )
        # The desktop app installs there the programs that it runs servers with.
        toolchain = ("mcp-hermit",) * (world.kind(own.config / "mcp-hermit") != "absent")
        obeyed = dict.fromkeys((*_OBEYED, *settings.context_files(), *toolchain))
        return providers.needs_of(settings, world, providers.chosen(settings, world, arguments))._replace(
            # A login is saved by a rename beside the real file, so the whole directory is needed.
            writable=(own.config, own.data, own.state),
            pinned=(
                *(own.config / name for name in obeyed),
                own.data / "schedule.json",
                own.data / "scheduled_recipes",
            ),
            logins=(own.config,),
            server_secrets=(settings.path,) if defines_servers else (),
            project_settings=(".agents/plugins", ".agents/recipes", ".goose/recipes", ".config/goose"),
            # An empty `adversary.md` switches the reviewer on, with its default rules.
            stand_ins={"adversary.md": "remove", "permission.yaml": b"{}\n", "schedule.json": b"[]\n"},
        )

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
        provider = providers.chosen(settings, world, arguments)
        if not self.brings_own_scope(arguments) and providers.starts_own_servers(provider, bool(servers)):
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
