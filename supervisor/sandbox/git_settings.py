"""The few settings of git's that a sandbox goes by, read from its files so that deciding runs no program."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from policies.errors import BadInput
from policies.formats.git_files import parse_config
from policies.world import World, directory_from
from supervisor.sandbox.real_paths import is_shut

_MAX_FILES = 100


def values(config: bytes, *keys: str) -> list[str]:
    """Every value of these `section.key`s, which are in lower case. A subsection, such as a condition, is ignored."""
    found = (each.value for each in parse_config(config) if (b"%s.%s" % (each.section, each.key)).decode() in keys)
    return [os.fsdecode(value) for value in found if value and b"\0" not in value]


def of_repository(world: World, config: Path) -> bytes:
    """Never through a link, which a seat may have pointed at a secret."""
    return _text(world, config) if world.kind(config) == "file" and world.resolve(config) == config else b""


def _text(world: World, path: Path) -> bytes:
    """Empty for a file that git could not read either."""
    with contextlib.suppress(BadInput, OSError):
        return world.read(path) or b""
    return b""


def all_files(world: World, configs: list[Path]) -> Iterator[tuple[Path, bytes]]:
    """These configs, the user's and all that they include, with their texts. A seat can make any condition true."""
    chosen = world.variable("GIT_CONFIG_GLOBAL")
    usual = [world.home / ".gitconfig", directory_from(world, "XDG_CONFIG_HOME", ".config") / "git/config"]
    found = {file: of_repository(world, file) for file in configs}
    found |= {file: _text(world, file) for file in ([world.cwd / chosen] if chosen else usual)}
    return with_includes(world, found)


def with_includes(world: World, configs: dict[Path, bytes]) -> Iterator[tuple[Path, bytes]]:
    found = list(configs.items())
    for file, text in found:  # it grows as we go
        yield file, text
        for value in values(text, "include.path", "includeif.path"):
            included = path_of(world, value, file.parent)
            if len(found) < _MAX_FILES and included not in dict(found) and not _is_shut_away(world, included):
                # A seat can have a secret included, and can read plans. So they hold its date and not its digest.
                world.modified(included)
                found.append((included, _text(world.unrecorded(), included)))


def _is_shut_away(world: World, file: Path) -> bool:
    return any(is_shut(world, up) for up in reversed(world.resolve(file).parents))


def path_of(world: World, value: str, base: Path) -> Path:
    """`..` is kept, since git leaves it to the kernel, which goes up from where a link leads."""
    value = value.removeprefix(":(optional)")
    return world.home / value[2:].lstrip("/") if value.startswith("~/") else base / value
