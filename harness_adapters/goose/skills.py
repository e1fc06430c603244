"""Keeping other roles' skills from goose, which has no setting to pass over one.

Its `skills` extension always reads three folders of the real home. Where one holds a skill that the seat is not to
get, the extension stays off and the seat's hints list its skills instead.
"""

from pathlib import Path

from harness_adapters.goose.config import enabled_plugins, users_config
from harness_adapters.protocol import Seat, Setup
from policies.errors import BadInput
from policies.formats.documents import read_text
from policies.formats.frontmatter import split_frontmatter
from policies.formats.markdown import without_imports
from policies.world import World

EXTENSION = "skills"
_IN_A_PROJECT = (".agents/skills", ".goose/skills", ".claude/skills")
_IN_THE_HOME = (".agents/skills", ".claude/skills", ".config/agents/skills")


def are_listed(seat: Seat) -> bool:
    folders = [seat.world.home / folder for folder in _IN_THE_HOME]
    return any(skill.parent in folders for skill in seat.skills.unwanted)


def listing(seat: Seat) -> Setup:
    world = seat.world
    if not are_listed(seat) or not users_config(world).builtins().get(EXTENSION, {}).get("enabled"):
        return Setup()
    of_plugins = [root / "skills" for root in enabled_plugins(world, users_config(world))]
    # As in goose, a project's skill wins a shared name, and a plugin's loses it.
    of_project = _skills_in(world, [world.cwd / folder for folder in _IN_A_PROJECT if world.cwd != world.home])
    skills = _skills_in(world, of_plugins) | dict(seat.skills.staged) | of_project
    lines = [line for name, directory in sorted(skills.items()) if (line := _line(world, name, directory))]
    text = "## Skills\n\nWhen a task fits one of these skills, first read its file, and then follow it.\n\n"
    return Setup(
        instructions=without_imports(text + "\n".join(lines)),
        withheld=("goose's skills extension (it would load other roles' skills; the hints list this seat's)",),
    )


def _directories(world: World, folder: Path) -> list[str]:
    return [name for name, kind in world.entries(folder, (".",)).items() if kind != "file"]


def _skills_in(world: World, folders: list[Path]) -> dict[str, Path]:
    return {name: folder / name for folder in reversed(folders) for name in _directories(world, folder)}


def _line(world: World, name: str, directory: Path) -> str | None:
    """None for a skill that goose would pass over."""
    path = directory / "SKILL.md"
    try:
        text = read_text(world, path)
        description = split_frontmatter(text, path)[0].get("description", "") if text else None
    except (BadInput, OSError):
        return None
    return None if description is None else f"- {name} ({path}): {' '.join(str(description).split())}"
