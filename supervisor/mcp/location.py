"""Where the inventory is, and the workspace that its `workspaces` lists are matched against."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from policies.errors import BadInput
from policies.formats.documents import as_mapping, parse_own_json, read_text
from policies.formats.git_layout import main_checkout
from policies.mcp.inventory import Entry, definitions_in, entries_of
from policies.world import World, directory_from, expand, repository_root


def inventory_home(world: World) -> Path:
    return directory_from(world, "AOS_NATIVE_CANONICAL_HOME", "")


def inventory_path(world: World) -> Path:
    """The first that exists of mcporter's files in `~/.mcporter` and `$XDG_CONFIG_HOME/mcporter`, else the first."""
    usual = inventory_home(world) / ".mcporter/mcporter.json"
    return next((path for path in _places(world, usual) if world.kind(path) != "absent"), usual)


def _places(world: World, usual: Path) -> Iterator[Path]:
    yield from (usual, usual.with_suffix(".jsonc"))
    if (moved := world.variable("XDG_CONFIG_HOME")) and inventory_home(world) == world.home:
        yield from (
            expand(world, moved, world.home) / "mcporter" / name for name in ("mcporter.json", "mcporter.jsonc")
        )


def secret_places(world: World) -> list[Path]:
    """Where mcporter keeps servers' definitions and tokens."""
    moved = (world.variable(name) for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"))
    folders = [expand(world, each, world.home) / "mcporter" for each in moved if each]
    return [inventory_home(world) / ".mcporter", *folders, inventory_path(world)]


def load_inventory(world: World, path: Path) -> dict[str, Entry]:
    text = read_text(world, path)
    if text is None:
        raise BadInput(f"{path}: no MCP inventory; run `agent-compose init` to make one")
    return dict(_entries(text, path))


@lru_cache(maxsize=1)
def _entries(text: str, path: Path) -> dict[str, Entry]:
    """Parse the inventory. It is cached, because the sandbox and the MCP scope each read the inventory."""
    return entries_of(definitions_in(as_mapping(parse_own_json(text, path), path), path), path)


def place_in_workspace(world: World) -> tuple[Path, Path]:
    """The workspace and the working directory, both as they would be in the main checkout of a linked worktree."""
    root = repository_root(world) or world.cwd
    main = main_checkout(world, root) or root
    return main, main / world.cwd.relative_to(root)
