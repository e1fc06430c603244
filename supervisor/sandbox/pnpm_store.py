"""Keeping pnpm on the user's store in a private home.

pnpm uses the store in the home only if it can link there from the project, and links cannot cross a seat's mounts.
It records its choice in `node_modules`, and refuses to work there with any other.
"""

from pathlib import Path

from policies.sandbox.reach import Copy, Rule
from policies.world import World, directory_from
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.tool_places import value_of

# The line that names the store in each of pnpm's global settings files. Version 11 went from the first to the second.
_SETTINGS = {"rc": ("store-dir", "="), "config.yaml": ("storeDir", ": ")}


def name_store(builder: ReachBuilder) -> None:
    """Name the store in the seat's copy of pnpm's settings.

    A variable would override what the user or the project chose, and npm would warn about it on every run.
    """
    world = builder.world
    store = _bare_store(builder)
    if builder.kind(store) != "directory" and builder.kind(builder.workspace / "pnpm-lock.yaml") != "file":
        return
    settings = _directory(world, "PNPM_CONFIG_HOME", directory_from(world, "XDG_CONFIG_HOME", ".config") / "pnpm")
    for name, (key, separator) in _SETTINGS.items():
        path = builder.through_trusted_links(settings / name)
        if path is None or builder.is_decided(path) or not builder.is_in_home(path):
            continue
        copy = builder.copies.get(path, Copy(b"", 0o644))
        if not value_of(key, copy.data.decode("utf-8-sig", errors="replace")):
            line = f'\n{key}{separator}"{store}"\n'.encode(errors="surrogateescape")
            builder.copies[path] = copy._replace(data=copy.data + line)
            builder.rules.setdefault(path, Rule(path, "copied", "your pnpm settings", "--allow read:PATH"))


def _bare_store(builder: ReachBuilder) -> Path:
    """A project on another disk than the home has its store at the top of that disk."""
    for up in () if builder.is_in_home(builder.workspace) else builder.workspace.parents:
        store = up / ".pnpm-store"
        if builder.kind(store) == "directory" and builder.real.of(store) == store:
            builder.show(store, "your pnpm cache", "layered")
            return store
    usual = directory_from(builder.world, "XDG_DATA_HOME", ".local/share") / "pnpm"
    return _directory(builder.world, "PNPM_HOME", usual) / "store"


def _directory(world: World, variable: str, usual: Path) -> Path:
    return directory_from(world, variable, "") if world.variable(variable) else usual
