"""Where each kind of capability is kept, and the paths that a location stands for."""

from collections.abc import Iterator
from pathlib import Path

from harness_adapters import all_declarations
from policies.config.layers import IndexScope
from policies.errors import BadInput
from policies.world import World, expand

MAX_DIRECTORIES = 20_000
_SKIPPED = (".git", "node_modules", ".venv", "__pycache__")

# The format's own defaults. Each adapter adds its harness's.
_DEFAULTS: dict[IndexScope, dict[str, tuple[str, ...]]] = {
    "workspace": {
        "conventions": (
            "CLAUDE.md",
            "AGENTS.md",
            ".cursorrules",
            ".cursor/rules/**",
            ".oxagen/rules.md",
            ".github/copilot-instructions.md",
        ),
        "skills": (".agents/skills", ".claude/skills", ".oxagen/skills", ".cursor/skills"),
        "agents": (".claude/agents", ".oxagen/agents", ".cursor/agents"),
        "mcp": (".mcp.json", ".cursor/mcp.json", ".oxagen/settings.json"),
        "commands": (".claude/commands", ".oxagen/commands", ".cursor/commands"),
        "tools": (".oxagen/tools",),
    },
    "user": {
        "conventions": (".claude/CLAUDE.md",),
        "skills": (".claude/skills", ".oxagen/skills", ".cursor/skills"),
        "agents": (".claude/agents", ".oxagen/agents", ".cursor/agents"),
        "mcp": (".claude.json", ".cursor/mcp.json"),
        "commands": (".claude/commands", ".cursor/commands"),
        "tools": (".oxagen/tools",),
    },
}


def default_locations(scope: IndexScope, category: str) -> list[str]:
    """Relative to the workspace or the home."""
    tables = [each.workspace_sources if scope == "workspace" else each.user_sources for each in all_declarations()]
    return list(dict.fromkeys(place for table in (_DEFAULTS[scope], *tables) for place in table.get(category, ())))


def matches(world: World, base: Path, location: str) -> list[Path]:
    """What a path or a glob names. `DIRECTORY/**` is that directory."""
    location = location.removesuffix("/**")
    parts = location.split("/")
    literal = next((count for count, part in enumerate(parts) if not set(part).isdisjoint("*?[")), None)
    if "\0" in location:
        raise BadInput(f"{location!r} is not a path; correct it in sources")
    if literal is None:
        return [expand(world, location, base)]
    from wcmatch import glob

    top, pattern = expand(world, "/".join(parts[:literal]), base), "/".join(parts[literal:])
    matcher = glob.compile(pattern, flags=glob.GLOBSTAR | glob.DOTGLOB)
    depth = None if "**" in pattern else len(parts) - literal
    return [path for path, _ in walk(world, top, depth) if matcher.match(str(path.relative_to(top)))]


def files_at(world: World, base: Path, location: str) -> list[Path]:
    """Every file that a location names, or holds at any depth."""
    return [file for path in matches(world, base, location) for file in files_in(world, path)]


def files_in(world: World, path: Path) -> list[Path]:
    kind = world.kind(path)
    if kind != "directory":
        return [path] if kind == "file" else []
    return [file for file, is_directory in walk(world, path) if not is_directory and file.name[0] != "."]


def walk(world: World, top: Path, depth: int | None = None) -> Iterator[tuple[Path, bool]]:
    """Each path beneath `top`, and whether it is a directory. A linked directory is entered once."""
    pending = [(top, 1)]
    entered: set[Path] = set()
    for count, (directory, level) in enumerate(pending):
        if count == MAX_DIRECTORIES:
            raise BadInput(f"{top}: more than {MAX_DIRECTORIES:,} directories; name a narrower place in sources")
        for name, kind in world.entries(directory).items():
            path = directory / name
            is_directory = kind == "directory" or (kind == "link" and _leads_to_directory(world, path))
            if name in _SKIPPED:
                continue
            yield path, is_directory
            if is_directory and level != depth:
                if kind == "link":
                    target = world.resolve(path)
                    if target in entered or world.resolve(directory).is_relative_to(target):
                        continue
                    entered.add(target)
                pending.append((path, level + 1))


def _leads_to_directory(world: World, link: Path) -> bool:
    try:
        return world.kind(link) == "directory"
    except OSError:  # a link to itself, which is named if something tries to read it
        return False
