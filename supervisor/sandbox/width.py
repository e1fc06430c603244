"""Whether a workspace is more than one project, or holds what runs outside the sandbox. If so, a launch asks first."""

import os
from collections.abc import Iterator
from fnmatch import filter as matching
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from policies.formats.git_layout import main_checkout
from policies.sandbox.build_directories import BUILD_DIRECTORIES
from policies.sandbox.grants import READ_PREFIX
from policies.sandbox.terms import Terms
from policies.sandbox.tools import TOOLS, XDG, Tool
from policies.world import World, abbreviate, directory_from
from supervisor.sandbox.repositories import is_declared
from supervisor.sandbox.tool_places import ToolPlaces
from supervisor.storage.state import name_for

if TYPE_CHECKING:
    from supervisor.base.plans import Question

# Homebrew's is a repository with its `bin` on PATH, and so would pass for a project.
_PREFIXES = ("/opt/homebrew", "/usr/local", "/usr/local/Homebrew")
_ENVIRONMENTS = (".venv", "venv", "node_modules", ".direnv")
_OF_MANY_TOOLS = (".local", "Library", "Library/Application Support")


def _places(tool: Tool) -> tuple[str, ...]:
    return *tool.programs, *tool.caches, *tool.settings


class _Cause(NamedTuple):
    kind: str
    """An answer holds for one kind, so that the next repository cloned into a folder does not ask again."""
    text: str


def question_about(world: World, workspace: Path, terms: Terms, repositories: tuple[Path, ...]) -> "Question | None":
    """None if the workspace is an ordinary one, or a grant names it."""
    grant = f"{READ_PREFIX}{workspace}" if terms.read_only else str(workspace)
    if not terms.allow.keys().isdisjoint({grant, str(workspace)}):
        return None
    cause = next(_causes(world, workspace, repositories), None)
    if cause is None:
        return None
    return {
        "cause": f"{abbreviate(world, workspace)} {cause.text}",
        "text": f"Let seats that start here {'read' if terms.read_only else 'read and change'} all of it from now on?",
        "remedy": "start in one project's own directory, answer once in a terminal, "
        f"or add --allow {'read:.' if terms.read_only else '.'} at its top",
        "answer": _answer_file(world, workspace, cause.kind, terms.read_only),
    }


def _answer_file(world: World, workspace: Path, kind: str, read_only: bool) -> str:
    """A yes to changing all of it is one to reading it, but not the reverse."""
    change = world.state / "workspaces" / f"{name_for((str(workspace), kind))}.yes"
    return str(change.with_suffix(".read") if read_only and world.kind(change) == "absent" else change)


def _causes(world: World, workspace: Path, repositories: tuple[Path, ...]) -> Iterator[_Cause]:
    def real(path: Path) -> Path:
        return home / path.relative_to(world.home) if path.is_relative_to(world.home) else path

    home = world.resolve(world.home)
    is_repository = world.kind(workspace / ".git") != "absent"
    shared = [directory_from(world, name, usual) for name, usual in XDG.items()]
    for place in map(real, (*shared, *(world.home / each for each in _OF_MANY_TOOLS), *map(Path, _PREFIXES))):
        if place == workspace:
            yield _Cause("tools", "holds the settings or programs of many tools")

    entries = (world.variable("PATH") or os.defpath).split(":")
    on_path = [world.resolve(Path(each)) for each in entries if each.startswith("/")]
    if workspace in on_path:
        yield _Cause("path", "is on your PATH, so what is in it runs outside the sandbox")

    names = {path.partition("/")[0] for tool in TOOLS.values() for path in _places(tool) if "*" not in path} - {""}
    # For a repository only the places above it count, so no other name in the home is looked at.
    tops = dict.fromkeys(names - {top.name for top in (workspace, *workspace.parents)}, False) if is_repository else {}
    tools = [
        (name, real(place)) for name, tool in TOOLS.items() for place in ToolPlaces(world, tool, tops).of(_places(tool))
    ]
    for name, place in tools:
        if f"{workspace}/".startswith(f"{place}/"):
            yield _Cause("tools", f"is a directory of {name}'s own, which runs outside the sandbox too")
    is_for_settings = real(directory_from(world, "XDG_CONFIG_HOME", ".config")) in workspace.parents
    is_dotted = workspace.parent == home and workspace.name.startswith(".")
    is_dotfiles = is_repository and "dotfiles" in workspace.name  # a project of the user's, wherever they keep it
    if (is_for_settings or is_dotted) and not is_dotfiles and not main_checkout(world, workspace):
        yield _Cause("tools", "is where a tool keeps its own settings, which hold outside the sandbox too")

    if is_repository:  # its `bin` or `.venv/bin` may well be on PATH, and a variable may put a cache in it
        return
    held = [(path, "is on your PATH") for path in on_path] + [(path, f"belongs to {name}") for name, path in tools]
    for path, what in held:
        is_inside = str(path).startswith(f"{workspace}/") and world.kind(path) != "absent"
        if is_inside and path.relative_to(workspace).parts[0] not in _ENVIRONMENTS and not is_project(world, workspace):
            yield _Cause("path", f"holds {abbreviate(world, path)}, which {what}")
    if len(repositories) > 1 and not is_declared(world, workspace):
        some = ", ".join(str(each.relative_to(workspace)) for each in repositories[:3])
        more = ", ..." * (len(repositories) > 3)
        yield _Cause("repositories", f"is a folder of {len(repositories)} repositories ({some}{more})")


def is_project(world: World, directory: Path) -> bool:
    """Whether a directory that is no repository is a project all the same."""
    names = world.entries(directory)
    return is_declared(world, directory) or any(matching(names, sign) for sign in BUILD_DIRECTORIES if sign != "*.py")
