"""What every launch knows of Codex, also one that does not use it."""

from pathlib import Path
from typing import ClassVar

from harness_adapters.protocol import Belongings, Declaration, Sources
from harness_adapters.shared.loose_tables import mentions
from policies import IS_MACOS
from policies.roles.layouts import Layout, LoadPoints
from policies.world import World, directory_from, expand

SYSTEM = Path("/etc/codex")
_PROFILES = Path("/Library/Managed Preferences")
CONFIG = "config.toml"
INSTRUCTIONS = ("AGENTS.override.md", "AGENTS.md")
LOGINS = ("auth.json", ".credentials.json")
SHARED_FILES = ("history.jsonl", "session_index.jsonl", "session_index.jsonl.lock")
# Beginnings of names that come and go while a session runs. Most are SQLite databases and their journals.
PASSING = (
    *(*LOGINS, *SHARED_FILES, ".auth", ".tmp"),
    *("agent_message_board_", "goals_", "logs_", "memories_", "queue_", "state_", "thread_history_", "turn_metadata_"),
)
_CREDENTIALS = ("OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "AWS_BEARER_TOKEN_BEDROCK")
# They look like secrets, and a login needs them.
_LOGIN_VARIABLES = ("CODEX_REFRESH_TOKEN_URL_OVERRIDE", "CODEX_REVOKE_TOKEN_URL_OVERRIDE")
_SOURCES = {"skills": (".agents/skills", ".codex/skills"), "agents": (".codex/agents",)}


def codex_home(world: World) -> Path:
    return directory_from(world, "CODEX_HOME", ".codex")


def default_database_directory(world: World) -> Path:
    return expand(world, world.variable("CODEX_SQLITE_HOME") or str(codex_home(world)), world.cwd)


def override_files(world: World) -> list[Path]:
    """The administrator's files that outrank even flags."""
    folders = (_PROFILES, _PROFILES / (world.variable("USER") or "")) if IS_MACOS else ()
    return [SYSTEM / "managed_config.toml", *(folder / "com.openai.codex.plist" for folder in folders)]


class CodexDeclaration(Declaration):
    name = "codex"
    layout = Layout(
        name,
        repo=LoadPoints("AGENTS.md", ".agents/skills", additions=("AGENTS.override.md",), displaces=("AGENTS.md",)),
        home=LoadPoints(".codex/AGENTS.md", ".agents/skills"),
        cascade=True,
    )
    workspace_sources: ClassVar[Sources] = {"conventions": ("AGENTS.md", "AGENTS.override.md"), **_SOURCES}
    user_sources: ClassVar[Sources] = {
        "conventions": (".codex/AGENTS.md", ".codex/AGENTS.override.md"),
        "commands": (".codex/prompts",),
        **_SOURCES,
    }

    def belongings(self, world: World) -> Belongings:
        home = codex_home(world)
        settings = [SYSTEM / CONFIG, home / CONFIG, *override_files(world)]
        names = [name for name in world.entries(home, PASSING) if CONFIG in name and not name.endswith(".lock")]
        return Belongings(
            # A token is refreshed by a rename, with a lock beside it, so the whole directory has to be writable.
            writable=(home, default_database_directory(world)),
            # Codex loads `.env` into its environment, so people keep keys there.
            logins=tuple(home / name for name in (*LOGINS, ".env")),
            # Only those that exist: one that does not must stay pinned, so that no seat makes it.
            server_secrets=tuple(home / name for name in names),
            project_settings=(f".codex/{CONFIG}", ".codex/hooks.json", ".codex/rules"),
            variables=(*_CREDENTIALS, *_LOGIN_VARIABLES),
            is_complete=not mentions(world, settings, ("env_key", "env_http_headers", "sqlite_home", "toml_base64")),
        )

    def global_instructions(self, world: World) -> Path:
        preferred, usual = (codex_home(world) / name for name in INSTRUCTIONS)
        return preferred if world.kind(preferred) == "file" and (world.read(preferred) or b"").strip() else usual


DECLARATION = CodexDeclaration()
