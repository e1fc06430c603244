"""The files that an MCP server's command line runs. Others that it names may be the user's data, and need a grant."""

import os
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from policies.mcp.servers import Server
from policies.world import World, expand

CODE_ENDINGS = (
    *(".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".pl", ".php", ".go", ".dll", ".jar"),
    *(".tgz", ".whl"),
)
_PROJECT_FILES = ("package.json", "pyproject.toml", "requirements.txt", "deno.json", "go.mod", "Cargo.toml", "Gemfile")
_CHANGES_DIRECTORY = ("--directory", "-C", "--cwd", "--dir")
_NAMES_CODE = (
    *_CHANGES_DIRECTORY,
    *("--project", "--prefix", "--from", "--with", "--with-editable", "--find-links", "--package", "--manifest-path"),
)
# With other programs, an option such as `--directory` names what the server works on.
RUNNERS = ("uv", "uvx", "pipx", "poetry", "npm", "npx", "pnpm", "yarn", "bun", "go", "cargo", "dotnet", "make", "env")
_SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH")
_MAX_PATH = 1024


class ServerFiles(NamedTuple):
    programs: tuple[Path, ...]
    projects: tuple[Path, ...]
    """Directories of its code and dependencies, in which its runner may write."""


def server_files(world: World, server: Server) -> ServerFiles:
    if server.url:
        return ServerFiles((), ())
    cwd = expand(world, server.cwd, world.cwd) if server.cwd else world.cwd
    programs = [expand(world, server.command, cwd)] if "/" in server.command else []
    projects = [cwd] if server.cwd else []
    projects += [expand(world, part, cwd) for name in _SEARCH_PATHS for part in server.env.get(name, "").split(":")]
    is_runners = Path(server.command).name in RUNNERS
    for option, value in options_in(server.args):
        path = expand(world, value.removeprefix("file://").removeprefix("file:"), cwd)
        if len(value) > _MAX_PATH or "\0" in value or "://" in value.removeprefix("file://"):
            continue
        # Any argument may be a secret, so a plan records only those that are plainly paths.
        if path.suffix in CODE_ENDINGS or (os.path.isfile(path) and os.access(path, os.X_OK)):
            programs.append(path)
            is_runners = False  # what follows is the server's own
        elif is_runners and (option in _NAMES_CODE or value.startswith("file:")) and os.path.exists(path):
            projects.append(path if path.is_dir() else path.parent)
            cwd = path if option in _CHANGES_DIRECTORY else cwd
        elif not programs and os.path.isdir(path) and _is_project(world.unrecorded(), path) and option in ("", "run"):
            projects.append(path)  # as in `node DIRECTORY`
    projects += [project for program in programs for project in _project_of(world, program)]
    return ServerFiles(tuple(programs), tuple(dict.fromkeys(each for each in projects if each != world.cwd)))


def options_in(args: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Each value, with the option or word before it."""
    for before, word in pairwise(("", *args)):
        if not word.startswith("-"):
            yield before, word
        elif "=" in word:
            option, _, value = word.partition("=")
            yield option, value


def _is_project(world: World, directory: Path) -> bool:
    return any(world.kind(directory / name) == "file" for name in _PROJECT_FILES)


def _project_of(world: World, program: Path) -> Iterator[Path]:
    """The package that a program is part of, and the dependencies that Node finds above it."""
    seen = world.unrecorded()  # looking in every parent would slow each warm launch
    if "node_modules" in program.parts or program.is_relative_to("/usr") or world.kind(program) != "file":
        return
    above = [up for up in program.parents if not world.home.is_relative_to(up)]
    if project := next((up for up in above if _is_project(seen, up)), None):
        yield project
        yield from (up / "node_modules" for up in above[above.index(project) + 1 :] if (up / "node_modules").is_dir())
