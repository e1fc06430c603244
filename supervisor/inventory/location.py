"""Where the inventory is, and the workspace that its `workspaces` lists are matched against."""

import os
from pathlib import Path

from policies.documents import parse_json, read_mapping
from policies.errors import BadInput
from policies.inventory import Entry, definitions_in, entries_of
from policies.world import World, directory_from, repository_root

_MAX_POINTER_BYTES = 8192


def inventory_home(world: World) -> Path:
    return directory_from(world, "AOS_NATIVE_CANONICAL_HOME", "")


def inventory_path(world: World) -> Path:
    """`mcporter.json`, unless only `mcporter.jsonc` exists."""
    plain = inventory_home(world) / ".mcporter/mcporter.json"
    commented = plain.with_suffix(".jsonc")
    return commented if world.kind(plain) == "absent" and world.kind(commented) != "absent" else plain


def load_inventory(world: World, path: Path) -> dict[str, Entry]:
    document = read_mapping(world, path, parse_json)
    if document is None:
        raise BadInput(f"{path}: no MCP inventory; run `agent-compose init` to make one")
    return entries_of(definitions_in(document, path), path)


def place_in_workspace(world: World) -> tuple[Path, Path]:
    """The workspace and the working directory, both as they would be in the main checkout of a linked worktree."""
    root = repository_root(world) or world.cwd
    main = _main_checkout(world, root) or root
    return main, main / world.cwd.relative_to(root)


def _main_checkout(world: World, root: Path) -> Path | None:
    def pointer(file: Path, prefix: bytes = b"") -> Path | None:
        # Never through a link: the text becomes a path, which plans and messages show.
        is_plain = world.kind(file) == "file" and world.resolve(file) == world.resolve(file.parent) / file.name
        data = world.read(file, _MAX_POINTER_BYTES) if is_plain else None
        if not data or b"\0" in data:
            return None
        return world.resolve(file.parent / os.fsdecode(data.removeprefix(prefix).strip()))

    private = pointer(root / ".git", b"gitdir:")
    # Any directory can claim to be a worktree. Only a real one is listed in the repository, and pointed back to.
    if not private or private.parent.name != "worktrees" or pointer(private / "gitdir") != root / ".git":
        return None
    repository = private.parent.parent
    return repository.parent if repository.name == ".git" else repository
