"""The directory that gives a private home its settings, its links and a place for each mount. It never changes."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from policies.sandbox.reach import Copy
from policies.world import World
from supervisor.base.system import remove_tree
from supervisor.storage.atomic import make_private_directory, stage_name
from supervisor.storage.state import name_for

FOLDER = "settings"


def store(world: World, copies: Mapping[Path, Copy], links: Mapping[Path, str], directories: Iterable[Path]) -> Path:
    """Returns a directory that has each of these at its full path. It is named by its content."""
    directories = sorted(directories)
    stored = world.state / FOLDER / name_for((sorted(copies.items()), sorted(links.items()), directories))
    if not (stored / "complete").exists():
        staged = make_private_directory(stored.with_name(stage_name()))
        root = f"{staged}/root"
        for directory in {*directories, *(path.parent for path in (*copies, *links))}:
            os.makedirs(f"{root}{directory}", exist_ok=True)
        for path, copy in copies.items():
            with open(os.open(f"{root}{path}", os.O_WRONLY | os.O_CREAT, copy.mode), "wb") as file:
                file.write(copy.data)
        for path, target in links.items():
            os.symlink(target, f"{root}{path}")
        (staged / "complete").touch()
        try:
            staged.rename(stored)
        except OSError:
            remove_tree(staged)
            if not (stored / "complete").exists():  # else another launch was first
                raise
    world.wrote(stored / "complete", b"")
    return world.resolve(world.state) / FOLDER / stored.name / "root"  # no link is followed to mount it
