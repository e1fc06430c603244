"""Gemini CLI."""

from dataclasses import replace
from pathlib import Path

from harness_adapters.gemini import approvals, carrier, config, home, scope
from harness_adapters.gemini.declaration import FOLDER, HOME, GeminiDeclaration, config_directory
from harness_adapters.protocol import (
    MOCK_KEY,
    Adapter,
    Arguments,
    ConversationStore,
    Footprint,
    Grammar,
    MockRun,
    Seat,
    Setup,
)
from harness_adapters.shared.copied_directory import conversation_store
from harness_adapters.shared.loose_tables import Table
from policies.mcp.servers import Server
from policies.world import World

_NO_NOTE = "Gemini CLI reads a note only from a staged home, so the model is not told what did not load"


class Gemini(GeminiDeclaration, Adapter):
    tested_version = "0.72.0"
    grammar = Grammar(
        ("mcp", *scope.IDLE_VERBS), dict.fromkeys((*scope.ALLOW_LIST, *scope.OWN_SANDBOX), 0) | {approvals.POLICY: 1}
    )
    resume_words = ("--resume",)
    upkeep = ("--help", "-h", "--version", "-v", "mcp", *scope.IDLE_VERBS)
    own_servers = staticmethod(config.own_servers)
    personal = staticmethod(home.personal)
    setup_without_home = staticmethod(home.setup_without_home)
    scope = staticmethod(scope.scope)

    def opening(self, message: str) -> tuple[str, ...]:
        return "--prompt-interactive", message

    def follow_up(self, args: list[str], conversation: str) -> list[str]:
        return [*args, f"--resume={conversation}"]

    def footprint(self, world: World, arguments: Arguments) -> Footprint:
        return home.footprint(world)

    def conversation_store(
        self, world: World, arguments: Arguments, directory: Path, checkouts: tuple[Path, ...]
    ) -> ConversationStore:
        real = config_directory(world) / carrier.CONVERSATIONS
        return conversation_store(world, carrier.__name__, real, directory, checkouts)

    def home_setup(self, seat: Seat) -> Setup:
        return home.setup_in(seat, seat.home) if seat.home and seat.staged else Setup(env={HOME: None})

    def connects_to(self, world: World, arguments: Arguments, server: Server) -> bool:
        return scope.connects_to(server)

    def server_variables(self, world: World) -> dict[str, str]:
        return config.variables(world)

    def with_note(self, seat: Seat, setup: Setup, note: str) -> Setup:
        """It has no flag that adds to its prompt. A staged home's instructions end with the startup status."""
        return setup if seat.staged else replace(setup, warnings=(*setup.warnings, _NO_NOTE))

    def mock_run(self, url: str) -> MockRun:
        def own(words: list[str]) -> Table:
            return {"mcpServers": {"own": {"command": words[0], "args": words[1:]}}}

        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
            "model": {"name": "gemini-2.5-flash"},
            "context": {"fileName": "AGENTS.md"},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        env = {"GEMINI_API_KEY": MOCK_KEY, "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_FORCE_FILE_STORAGE": "true"}
        return MockRun(env, f"{FOLDER}/{config.SETTINGS}", settings, ("-p",), own)


ADAPTER = Gemini()
