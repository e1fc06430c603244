"""What every launch knows of Gemini CLI, also one that does not use it."""

from pathlib import Path
from typing import ClassVar

from harness_adapters.protocol import Belongings, Declaration, Sources
from policies.roles.layouts import Layout, LoadPoints
from policies.world import World, directory_from

FOLDER = ".gemini"
HOME = "GEMINI_CLI_HOME"
INSTRUCTIONS = "GEMINI.md"
CREDENTIALS = (
    *("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_ACCESS_TOKEN"),
    *("GEMINI_API_KEY_AUTH_MECHANISM", "GEMINI_CLI_CUSTOM_HEADERS"),
)
_SOURCES = {"skills": (".agents/skills", f"{FOLDER}/skills"), "agents": (f"{FOLDER}/agents",)}


def config_directory(world: World) -> Path:
    return directory_from(world, HOME, "") / FOLDER


class GeminiDeclaration(Declaration):
    name = "gemini"
    layout = Layout(
        name,
        repo=LoadPoints(INSTRUCTIONS, ".agents/skills"),
        home=LoadPoints(f"{FOLDER}/{INSTRUCTIONS}", ".agents/skills"),
    )
    workspace_sources: ClassVar[Sources] = {"conventions": (INSTRUCTIONS,), **_SOURCES}
    user_sources: ClassVar[Sources] = {"conventions": (f"{FOLDER}/{INSTRUCTIONS}",), **_SOURCES}

    def belongings(self, world: World) -> Belongings:
        directory = config_directory(world)
        return Belongings(
            writable=(),
            logins=(directory,),
            server_secrets=(),
            project_settings=(f"{FOLDER}/settings.json", f"{FOLDER}/.env", f"{FOLDER}/hooks"),
            variables=CREDENTIALS,
            is_complete=True,
        )

    def global_instructions(self, world: World) -> Path:
        return config_directory(world) / INSTRUCTIONS


DECLARATION = GeminiDeclaration()
