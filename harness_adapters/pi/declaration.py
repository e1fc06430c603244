"""What every launch knows of pi, also one that does not use it."""

from pathlib import Path
from typing import ClassVar

from harness_adapters.protocol import Belongings, Declaration, Sources
from harness_adapters.shared.model_providers import PROVIDER_VARIABLES
from policies.roles.layouts import Layout, LoadPoints
from policies.world import World, directory_from

FOLDER = ".pi/agent"
DIRECTORY = "PI_CODING_AGENT_DIR"
# Of these it reads the first that a directory has.
INSTRUCTIONS = ("AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD")
CREDENTIALS = (*PROVIDER_VARIABLES, "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN", "COPILOT_GITHUB_TOKEN")


def config_directory(world: World) -> Path:
    return directory_from(world, DIRECTORY, FOLDER)


class PiDeclaration(Declaration):
    name = "pi"
    layout = Layout(
        name,
        repo=LoadPoints(
            "AGENTS.md", ".agents/skills", additions=INSTRUCTIONS[:1], displaces=("AGENTS.md", "CLAUDE.md")
        ),
        home=LoadPoints(f"{FOLDER}/AGENTS.md", f"{FOLDER}/skills"),
    )
    workspace_sources: ClassVar[Sources] = {
        "conventions": ("AGENTS.md",),
        "skills": (".agents/skills", ".pi/skills"),
        "commands": (".pi/prompts",),
    }
    user_sources: ClassVar[Sources] = {
        "conventions": (f"{FOLDER}/AGENTS.md",),
        "skills": (".agents/skills", f"{FOLDER}/skills"),
        "commands": (f"{FOLDER}/prompts",),
    }

    def belongings(self, world: World) -> Belongings:
        directory = config_directory(world)
        return Belongings(
            writable=(),
            logins=(directory,),
            server_secrets=(),
            project_settings=(".pi/settings.json", ".pi/mcp.json", ".pi/extensions", ".pi/npm", ".pi/git"),
            variables=CREDENTIALS,
            is_complete=world.kind(directory) == "absent",  # its settings can name further variables
        )

    def global_instructions(self, world: World) -> Path:
        return config_directory(world) / "AGENTS.md"


DECLARATION = PiDeclaration()
