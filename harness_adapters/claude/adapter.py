"""Claude Code."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from harness_adapters.claude import config, footprint, home, interface, scope
from harness_adapters.protocol import MANY, Adapter, Arguments, Footprint, Grammar, Personal, Seat, Setup
from harness_adapters.shared.loose_tables import read_leniently, table_at
from policies.formats.documents import parse_json
from policies.mcp.servers import FoundServer, Server
from policies.roles.composition import Bundle, Identity
from policies.roles.host_config import Telemetry
from policies.roles.layouts import Layout, LoadPoints
from policies.world import World

_NOTE_FLAGS = ("--append-system-prompt", "--append-system-prompt-file", "--system-prompt-snapshot")
_RULE = (".claude/rules/agent-compose.md",)
_SOURCES = {"skills": (".claude/skills",), "agents": (".claude/agents",), "commands": (".claude/commands",)}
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


class Claude(Adapter):
    name = "claude"
    tested_version = "2.1.358"
    layout = Layout(
        name,
        repo=LoadPoints("CLAUDE.md", ".claude/skills", additions=_RULE, displaces=("AGENTS.md",)),
        home=LoadPoints(".claude/CLAUDE.md", ".claude/skills", additions=_RULE),
        cascade=True,
    )
    # Verbs are listed as flags, because Claude also takes them after other flags.
    grammar = Grammar(
        flags={
            **dict.fromkeys((*scope.OWN_SCOPE_FLAGS, *scope.DETACHING_WORDS, *_NOTE_FLAGS), 0),
            **dict.fromkeys((*interface.NAMING_FLAGS, "--restricted", *home.PLAIN_MODES), 0),
            **dict.fromkeys(("--settings", "--setting-sources"), 1),
            "--add-dir": MANY,
            "--agents": 1,
            "mcp": 1,
        },
    )
    upkeep = (
        *("--help", "-h", "--version", "-v"),
        *("auth", "doctor", "install", "mcp", "plugin", "plugins", "setup-token", "update", "upgrade"),
        *("accept-program", "auto-mode", "gateway", "import", "kill", "logs", "purge", "rm", "stop"),
    )
    workspace_sources: Mapping[str, tuple[str, ...]] = {
        "conventions": ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules"),
        **_SOURCES,
    }
    user_sources: Mapping[str, tuple[str, ...]] = {"conventions": (".claude/CLAUDE.md", ".claude/rules"), **_SOURCES}

    def personal(self, world: World) -> Personal:
        directory = config.config_directory(world)
        return Personal((directory / "CLAUDE.md",), (directory / "skills",))

    def own_servers(self, world: World) -> list[FoundServer]:
        return config.own_servers(world)

    def footprint(self, world: World, arguments: Arguments) -> Footprint:
        return footprint.footprint(world, arguments)

    def has_own_sandbox(self, world: World, arguments: Arguments) -> bool:
        return footprint.has_own_sandbox(world, arguments)

    def own_sandbox_mounts_proc(self, world: World) -> bool:
        settings = read_leniently(world, config.config_directory(world) / "settings.json", parse_json)
        return not table_at(settings, "sandbox").get("enableWeakerNestedSandbox")

    def setup_without_home(self, seat: Seat, directory: Path) -> Setup:
        return home.setup_without_home(seat, directory)

    def bundle_files(self, identity: Identity) -> dict[str, str]:
        return {interface.SETTINGS: json.dumps(interface.role_settings(identity), indent=2) + "\n"}

    def interface_setup(self, seat: Seat, seat_name: str, bundle: Bundle) -> Setup:
        return interface.interface_setup(seat, seat_name, bundle)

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

    def scope(self, seat: Seat, servers: Sequence[Server]) -> Setup:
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


ADAPTER = Claude()
