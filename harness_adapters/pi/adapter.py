"""pi."""

import json
from pathlib import Path

from harness_adapters.pi import carrier, config, home, scope
from harness_adapters.pi.declaration import DIRECTORY, FOLDER, PiDeclaration, config_directory
from harness_adapters.protocol import MOCK_KEY, Adapter, Arguments, ConversationStore, Grammar, MockRun, Seat, Setup
from harness_adapters.shared.copied_directory import conversation_store
from harness_adapters.shared.loose_tables import Table
from policies.mcp.servers import Server
from policies.roles.composition import Bundle
from policies.world import World

_NO_CONTEXT, _NO_SKILLS = ("--no-context-files", "-nc"), ("--no-skills", "-ns")
# The flag that appends to the prompt would displace the user's APPEND_SYSTEM.md.
_NOTE = """\
export default (pi) => {
  pi.on("before_agent_start", (event) => ({ systemPrompt: event.systemPrompt + %s }))
}
"""


class Pi(PiDeclaration, Adapter):
    tested_version = "1.12.0"
    grammar = Grammar(
        ("mcp", *scope.IDLE_VERBS),
        dict.fromkeys((scope.NO_SERVERS, scope.OWN_DIRECTORY, *scope.NO_EXTENSIONS), 0)
        | dict.fromkeys((*_NO_CONTEXT, *_NO_SKILLS), 0)
        | {"--provider": 1, "--model": 1},
    )
    resume_words = ("--continue",)
    upkeep = ("--help", "-h", "--version", "-v", "mcp", *scope.IDLE_VERBS)
    own_servers = staticmethod(config.own_servers)
    personal = staticmethod(home.personal)
    footprint = staticmethod(home.footprint)
    setup_without_home = staticmethod(home.setup_without_home)
    scope = staticmethod(scope.scope)

    def follow_up(self, args: list[str], conversation: str) -> list[str]:
        return ["--session", conversation, *args]

    def conversation_store(
        self, world: World, arguments: Arguments, directory: Path, checkouts: tuple[Path, ...]
    ) -> ConversationStore:
        real = config_directory(world) / carrier.CONVERSATIONS
        return conversation_store(world, carrier.__name__, real, directory, checkouts)

    def home_setup(self, seat: Seat) -> Setup:
        return home.setup_in(seat, seat.home) if seat.home and seat.staged else Setup(env={DIRECTORY: None})

    def interface_setup(self, seat: Seat, seat_name: str, bundle: Bundle) -> Setup:
        """Say which parts of the role pi will not load."""
        parts = {"instructions": _NO_CONTEXT, "skills": _NO_SKILLS}
        lost = [part for part, flags in parts.items() if seat.arguments.has(*flags)]
        warnings = [f"your flags keep pi from loading the role's {part}" for part in lost]
        if not seat.home and not config.is_trusted(seat.world):
            warnings.append("pi loads the role's skills from this project only if you trust it or pass --approve")
        return Setup(warnings=tuple(warnings))

    def brings_own_scope(self, arguments: Arguments) -> bool:
        return arguments.has(scope.NO_SERVERS)

    def connects_to(self, world: World, arguments: Arguments, server: Server) -> bool:
        return not server.sse

    def with_note(self, seat: Seat, setup: Setup, note: str) -> Setup:
        if seat.arguments.verb in scope.IDLE_VERBS:
            return setup
        return setup + Setup(("--extension", str(seat.store("notes", ".js", _NOTE % json.dumps(f"\n\n{note}")))))

    def mock_run(self, url: str) -> MockRun:
        def own(words: list[str]) -> Table:
            return {"mcpServers": {"own": {"command": words[0], "args": words[1:]}}}

        provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": MOCK_KEY, "models": [{"id": "m"}]}
        files: dict[str, Table] = {
            f"{FOLDER}/models.json": {"providers": {"mock": provider}},
            f"{FOLDER}/settings.json": {
                "defaultProvider": "mock",
                "defaultModel": "m",
                "defaultProjectTrust": "always",
            },
        }
        return MockRun({"PI_OFFLINE": "1"}, f"{FOLDER}/mcp.json", {}, ("-p",), own, files)


ADAPTER = Pi()
