"""What the hooks, instructions and settings of Claude Code and Codex name, which have much the same form."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from policies.world import World, expand

_PATH = r"""(?<![\w/.:}])(~|\$HOME|\$\{HOME\})?"?(/[^\s"'`;&|<>()$*\\]++)"""


def commands_in(value: object) -> Iterator[str]:
    """Every `command` at any depth of a table."""
    if isinstance(value, dict) and isinstance(value.get("command"), str):
        arguments = value.get("args")
        yield " ".join([value["command"], *map(str, arguments if isinstance(arguments, list) else ())])
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from commands_in(each)


def paths_named_in(world: World, commands: Iterable[str]) -> list[Path]:
    found = [each for command in commands for each in re.findall(_PATH, command)]
    return [expand(world, f"~{rest}" if home else rest, world.home) for home, rest in found]


def with_directory(commands: Iterable[str], variable: str, directory: Path) -> tuple[str, ...]:
    """The commands, with `directory` in place of the variable that names it."""
    pattern = rf"\${variable}\b|\$\{{{variable}(:?-[^}}]*)?\}}"
    return tuple(re.sub(pattern, lambda _: str(directory), command) for command in commands)


def entries_holding(directory: Path, paths: Iterable[Path]) -> list[str]:
    """The names in `directory` that these paths are, or lie beneath."""
    return [path.relative_to(directory).parts[0] for path in paths if directory in path.parents]


def is_log(name: str) -> bool:
    """Whether an entry of a harness's directory is one that hooks write to. Nothing obeys or runs it."""
    return name in ("log", "logs") or name.endswith(".log")


def logs_among(entries: Mapping[str, str]) -> list[str]:
    """A seat may have made a link, so none counts."""
    return [name for name, kind in entries.items() if is_log(name) and kind in ("file", "directory")]
