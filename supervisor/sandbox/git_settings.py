"""The few settings of git's that name paths, read from its files so that deciding runs no program."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from policies.errors import BadInput
from policies.world import World, directory_from

_MAX_FILES = 100
_QUOTED = r'"(?:\\.|[^"\\\n])*+"'
# A section's header, a key with its value, or a comment. A backslash carries a value on to the next line.
_STATEMENT = rf'\[([\w.-]++)(?:[ \t]++{_QUOTED})?\]|([\w-]++)[ \t]*+(?:=((?:{_QUOTED}|\\.|[^\n"\\#;])*+))?|[#;"][^\n]*'
_ESCAPES = {"\n": "", "n": "\n", "t": "\t", "b": "\b"}


def values(config: str, *keys: str) -> list[str]:
    """Every value of these `section.key`s, which are in lower case. A subsection, such as a condition, is ignored."""
    if not any(key.partition(".")[2] in config.lower() for key in keys):
        return []
    found, section = [], ""
    for header, key, value in re.findall(_STATEMENT, config.replace("\r\n", "\n"), re.S):
        section = header or section
        if f"{section}.{key}".lower() in keys:
            found.append(re.sub(r'\\(.)|"', _unescaped, value.strip(" \t"), flags=re.S))
    return [value for value in found if value and "\0" not in value]


def _unescaped(found: re.Match[str]) -> str:
    return _ESCAPES.get(found[1], found[1] or "")


def text_of(world: World, path: Path) -> str:
    """Empty for a file that git could not read either."""
    with contextlib.suppress(BadInput, OSError):
        if world.kind(path) == "file":
            return os.fsdecode(world.read(path) or b"")
    return ""


def users_files(world: World) -> list[Path]:
    if chosen := world.variable("GIT_CONFIG_GLOBAL"):
        return [world.cwd / chosen]
    return [world.home / ".gitconfig", directory_from(world, "XDG_CONFIG_HOME", ".config") / "git/config"]


def with_includes(world: World, files: list[Path]) -> Iterator[tuple[Path, str]]:
    """Each file and all that it includes, with their texts. A seat can make a condition true, so none is checked."""
    files = list(files)
    for file in files:  # it grows as we go
        yield file, (text := text_of(world, file))
        for value in values(text, "include.path", "includeif.path"):
            if (included := path_of(world, value, file.parent)) not in files and len(files) < _MAX_FILES:
                files.append(included)


def path_of(world: World, value: str, base: Path) -> Path:
    """`..` is kept, since git leaves it to the kernel, which goes up from where a link leads."""
    value = value.removeprefix(":(optional)")
    return world.home / value[2:].lstrip("/") if value.startswith("~/") else base / value
