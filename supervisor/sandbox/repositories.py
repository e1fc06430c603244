"""The repositories that a workspace holds beneath its top."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from policies.world import World
from supervisor.storage.atomic import make_private_directory, write_file
from supervisor.storage.state import name_for

# As deep as `github.com/owner/name`.
_DEPTH = 3
_MAX_SEARCHED = 2000
_NOT_SEARCHED = ("node_modules", "__pycache__", "target", "vendor", "venv")


def is_declared(world: World, workspace: Path) -> bool:
    """Whether a team has said that this directory, or one around it, is a workspace."""
    around = (up for up in (workspace, *workspace.parents) if not world.home.is_relative_to(up))
    return any(world.kind(up / ".oxagen/workspace.json") == "file" for up in around)


def repositories_in(world: World, workspace: Path, *, remember: bool) -> tuple[Path, ...]:
    """Each that is there, or that an earlier launch found: with `git init` above it, a seat could end the search."""
    note = world.state / "workspaces" / f"{name_for(str(workspace))}.repositories"
    known = {workspace / os.fsdecode(name) for name in (world.read(note) or b"").split(b"\0") if name}
    if world.kind(workspace / ".git") == "absent":
        depth = _DEPTH
    else:  # a team may keep its `.oxagen` in a repository of its own, with the others cloned into it
        depth = int(world.kind(workspace / ".oxagen/workspace.json") == "file")
    found = known | set(_search(world, workspace, depth))
    if remember and found != known:
        data = b"\0".join(os.fsencode(path.relative_to(workspace)) for path in sorted(found))
        make_private_directory(note.parent)
        write_file(note, data, 0o600)
        world.wrote(note, data)
    return tuple(sorted(path for path in found if _is_repository(world, path) and world.resolve(path) == path))


def _search(world: World, top: Path, depth: int) -> Iterator[Path]:
    level = [top]
    for _ in range(depth):
        beneath = [child for directory in level[:_MAX_SEARCHED] for child in _children(world, directory)]
        repositories = {child for child in beneath if _is_repository(world, child)}
        yield from repositories
        level = [child for child in beneath if child not in repositories and not child.name.startswith(".")]


def _children(world: World, directory: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        names = [name for name, kind in world.entries(directory).items() if kind == "directory"]
        return [directory / name for name in names if name not in (".git", *_NOT_SEARCHED)]
    return []


def _is_repository(world: World, directory: Path) -> bool:
    with contextlib.suppress(OSError):
        return world.kind(directory / ".git") != "absent"
    return False
