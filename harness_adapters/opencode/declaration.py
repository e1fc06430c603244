"""What every launch knows of OpenCode, also one that does not use it."""

from pathlib import Path

from harness_adapters.protocol import Belongings, Declaration, Sources
from harness_adapters.shared.model_providers import PROVIDER_VARIABLES
from policies.roles.layouts import Layout, LoadPoints
from policies.world import World, directory_from

LOGINS = "OPENCODE_AUTH_CONTENT"
FILES = ("opencode.json", "opencode.jsonc")
GLOBAL_FILES = ("config.json", *FILES)
_KINDS = ("skill", "agent", "command", "tool")
LOGIN_FILES = ("auth.json", "mcp-auth.json")
_LOGIN_STORES = (*LOGIN_FILES, "opencode.db", "opencode.db-wal")


def config_directory(world: World) -> Path:
    return directory_from(world, "XDG_CONFIG_HOME", ".config") / "opencode"


def data_directory(world: World) -> Path:
    return directory_from(world, "XDG_DATA_HOME", ".local/share") / "opencode"


def state_directory(world: World) -> Path:
    return directory_from(world, "XDG_STATE_HOME", ".local/state") / "opencode"


def config_directories(world: World) -> list[Path]:
    """The user's configuration directories, the usual one first."""
    other = world.home / ".opencode"
    return [config_directory(world), *([other] if world.kind(other) == "directory" else [])]


def _sources(directory: str, conventions: str) -> Sources:
    own = {f"{kind}s": (f"{directory}/{kind}s", f"{directory}/{kind}") for kind in _KINDS}
    return own | {"conventions": (conventions,), "skills": (*own["skills"], ".agents/skills", ".claude/skills")}


class OpenCodeDeclaration(Declaration):
    name = "opencode"
    layout = Layout(
        name,
        repo=LoadPoints("AGENTS.md", ".agents/skills", displaces=("CLAUDE.md",)),
        home=LoadPoints(".config/opencode/AGENTS.md", ".agents/skills"),
    )
    workspace_sources = _sources(".opencode", "AGENTS.md")
    user_sources = _sources(".config/opencode", ".config/opencode/AGENTS.md")

    def belongings(self, world: World) -> Belongings:
        data, directories = data_directory(world), config_directories(world)
        files = [each / name for each in directories for name in GLOBAL_FILES]
        if (named := world.variable("OPENCODE_CONFIG")) and (world.cwd / named).parent in directories:
            files.append(world.cwd / named)
        # Its database holds logins too. But its worktrees are beside that, and another harness may work in one.
        logins = tuple(data / name for name in _LOGIN_STORES) if world.cwd.is_relative_to(data) else (data,)
        return Belongings(
            writable=(data, state_directory(world)),
            logins=(*logins, state_directory(world)),  # what was typed in every project is there
            server_secrets=tuple(path for path in files if world.kind(path) != "absent"),
            project_settings=(*FILES, "tui.json", "tui.jsonc", ".opencode"),
            variables=(*PROVIDER_VARIABLES, LOGINS),
            is_complete=True,
        )


DECLARATION = OpenCodeDeclaration()
