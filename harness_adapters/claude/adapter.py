"""Claude Code."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from harness_adapters.claude import config, conversations, home, scope, set_up
from harness_adapters.claude.declaration import ROLE_SETTINGS, ClaudeDeclaration, config_directory, role_settings
from harness_adapters.claude.footprint import footprint_of
from harness_adapters.claude.home import ancestor_excludes, seat_directory
from harness_adapters.claude.own_sandbox import fitting_settings, own_sandbox
from harness_adapters.protocol import MANY, MOCK_KEY, Adapter, Arguments, File, Grammar, MockRun, Personal, Seat, Setup
from harness_adapters.shared.loose_tables import Table
from policies.errors import BadInput
from policies.mcp.servers import SeatServer
from policies.roles.composition import Bundle
from policies.roles.host_config import Telemetry
from policies.world import World

_NOTE_FLAGS = ("--append-system-prompt", "--append-system-prompt-file", "--system-prompt-snapshot")
_EXPORT = (
    "CLAUDE_CODE_ENABLE_TELEMETRY",
    "OTEL_METRICS_EXPORTER",
    "OTEL_LOGS_EXPORTER",
    "OTEL_TRACES_EXPORTER",
    "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT",
    "OTEL_EXPORTER_OTLP_METRICS_PROTOCOL",
    "OTEL_RESOURCE_ATTRIBUTES",
)
# These would send conversation content, or send the metrics somewhere else.
_NEVER_EXPORTED = (
    "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA",
    "ENABLE_ENHANCED_TELEMETRY_BETA",
    *(f"OTEL_EXPORTER_OTLP_{name}" for name in ("ENDPOINT", "PROTOCOL", "LOGS_ENDPOINT", "TRACES_ENDPOINT")),
    *(f"OTEL_LOG_{name}" for name in ("USER_PROMPTS", "ASSISTANT_RESPONSES", "RAW_API_BODIES")),
    *(f"OTEL_LOG_TOOL_{name}" for name in ("DETAILS", "CONTENT")),
)
# With these the caller names the conversation, or takes up one that has its name.
_NAMING_FLAGS = ("--name", "-n", "--continue", "-c", "--resume", "-r", "--from-pr", "--teleport")


class Claude(ClaudeDeclaration, Adapter):
    tested_version = "2.1.358"
    # Verbs are listed as flags, because Claude also takes them after other flags.
    grammar = Grammar(
        flags={
            **dict.fromkeys((*scope.OWN_SCOPE_FLAGS, *scope.DETACHING_WORDS, *_NOTE_FLAGS), 0),
            **dict.fromkeys((*_NAMING_FLAGS, "--restricted", *home.PLAIN_MODES), 0),
            **dict.fromkeys((*set_up.PATH_FLAGS, "--setting-sources"), 1),
            "--add-dir": MANY,
            "--agents": 1,
            "mcp": 1,
        },
    )
    resume_words = ("--continue",)
    upkeep = (
        *("--help", "-h", "--version", "-v"),
        *("auth", "doctor", "install", "mcp", "plugin", "plugins", "setup-token", "update", "upgrade"),
        *("accept-program", "auto-mode", "gateway", "import", "kill", "logs", "purge", "rm", "stop"),
    )
    store_needs_mounts = True
    conversation_store = staticmethod(conversations.conversation_store)
    own_servers = staticmethod(config.own_servers)
    limits_tools = staticmethod(scope.limits_tools)
    server_variables = staticmethod(scope.server_variables)
    footprint = staticmethod(footprint_of)
    own_sandbox = staticmethod(own_sandbox)
    setup_without_home = staticmethod(home.setup_without_home)

    def follow_up(self, args: list[str], conversation: str) -> list[str]:
        if "--session-id" in args:  # Claude refuses it beside --resume
            at = args.index("--session-id")
            args = args[:at] + args[at + 2 :]
        return [f"--resume={conversation}", *args]

    def interface_setup(self, seat: Seat, seat_name: str, bundle: Bundle) -> Setup:
        # Claude lists a conversation by this name in place of its subject, so only a session's own name is given.
        names_one_session = seat_name != bundle.identity.seat_name("claude")
        setup = Setup(("--name", seat_name) if names_one_session and not seat.arguments.has(*_NAMING_FLAGS) else ())
        if seat.arguments.has("--settings"):
            return setup
        identity = bundle.identity
        settings = role_settings(identity) | fitting_settings(seat)  # only the last --settings counts
        # The flag outranks every file, and the role's theme is a dark one.
        if _chosen_theme(seat) != "dark":
            del settings["theme"]
        elif seat.staged and seat.home:
            accents = dict.fromkeys(("claude", "promptBorder"), identity.color)
            theme = json.dumps({"name": identity.display_name, "base": "dark", "overrides": accents})
            setup += Setup(entries=(File(f".claude/themes/aos-{identity.role}.json", theme),))
        if excluded := ancestor_excludes(seat):
            settings["claudeMdExcludes"] = excluded
        is_plain = settings == role_settings(identity)
        path = bundle.directory / ROLE_SETTINGS if is_plain else seat.store("notes", ".json", json.dumps(settings))
        return setup + Setup(("--settings", str(path)))

    def fit_own_sandbox(self, seat: Seat) -> Setup:
        settings = fitting_settings(seat)
        return Setup(("--settings", json.dumps(settings)) if settings else ())

    def personal(self, world: World) -> Personal:
        return Personal((self.global_instructions(world),), (config_directory(world) / "skills",))

    def telemetry(self, config: Telemetry | None, attributes: Mapping[str, str]) -> Setup:
        env: dict[str, str | None] = dict.fromkeys((*_EXPORT, *_NEVER_EXPORTED))
        if config and config.otlp_metrics_endpoint:
            resource = ",".join(f"{key}={quote(value, safe='')}" for key, value in attributes.items())
            values = ("1", "otlp", "none", "none", config.otlp_metrics_endpoint, config.protocol, resource)
            env.update(zip(_EXPORT, values, strict=True))
        return Setup(env=env)

    def home_setup(self, seat: Seat) -> Setup:
        return home.home_setup(seat, seat.home) if seat.home else Setup()

    def brings_own_scope(self, arguments: Arguments) -> bool:
        return arguments.has(*scope.OWN_SCOPE_FLAGS)

    def scope(self, seat: Seat, servers: Sequence[SeatServer]) -> Setup:
        # Updates are switched off here because this step runs for every seat, with a home or without.
        return scope.scope(seat, servers) + Setup(env={"DISABLE_AUTOUPDATER": "1"})

    def with_note(self, seat: Seat, setup: Setup, note: str) -> Setup:
        text_flag, file_flag, snapshot_flag = _NOTE_FLAGS
        args: tuple[str, ...] = ()
        # Of two equal flags only the last counts, but a text and a file both arrive.
        if not seat.arguments.has(text_flag):
            args = (text_flag, note)
        elif not seat.arguments.has(file_flag):
            args = (file_flag, str(seat.store("notes", ".md", note)))
        # A resumed conversation would otherwise reuse the system prompt that it started with.
        if not seat.arguments.has(snapshot_flag):
            args += (f"{snapshot_flag}=off",)
        return Setup(args) + setup

    def mock_run(self, url: str) -> MockRun:
        def own(words: list[str]) -> Table:
            return {"mcpServers": {"own": {"command": words[0], "args": words[1:]}}}

        answered = {
            "hasCompletedOnboarding": True,
            "hasSeenAutoDefaultNudge": True,
            "hasResetAutoModeOptInForDefaultOffer": True,
            "customApiKeyResponses": {"approved": [MOCK_KEY[-20:]], "rejected": []},
        }
        env = {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": MOCK_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        return MockRun(env, ".claude.json", answered, ("-p",), own)


def _chosen_theme(seat: Seat) -> object:
    world = seat.world
    with contextlib.suppress(BadInput, OSError):
        for directory in dict.fromkeys((seat_directory(seat), config_directory(world))):
            if theme := config.read_settings(world, directory).get("theme"):
                return theme
        return config.read_state(world).get("theme", "dark")
    return None


ADAPTER = Claude()
