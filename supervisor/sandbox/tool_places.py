"""Where this user keeps what the table of tools lists."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from policies.errors import BadInput
from policies.sandbox.tools import XDG, Tool
from policies.world import World, expand
from supervisor.sandbox.builder import ReachBuilder

_HOME = r"^(\$HOME|\$\{HOME\}|\$\{user\.home\})(?=/)"


class ToolPlaces:
    def __init__(self, world: World, tool: Tool, tops: dict[str, bool] | None = None) -> None:
        """`tops` remembers which names are in the home, and several tools may share it."""
        self._tops = {} if tops is None else tops
        self._world = world
        self._tool = tool
        self._moves: list[tuple[str, Path]] = []
        for name, usual in {**XDG, **tool.variables}.items():
            self._move(usual, world.variable(name))

    def follow_settings(self, builder: ReachBuilder) -> None:
        """Also look where the tool's settings say. A file that a seat can write has no say."""
        world, tool = self._world, self._tool
        for path in list(self.of(tool.settings)) if tool.keys else ():
            real = builder.through_trusted_links(path)
            text = settings_text(world, real) if real and not builder.is_decided(real) else ""
            for key, usual in tool.keys.items():
                self._move(usual, value_of(key, text))

    def of(self, listed: Iterable[str]) -> Iterator[Path]:
        """Each path that exists where it usually is, or where a variable or a setting has moved it."""
        for path in listed:
            if self._may_be_there(path):
                yield from self._matches(Path("/") if path.startswith("/") else self._world.home, path)
            for usual, moved in self._moves:
                if f"{path}/".startswith(f"{usual}/"):
                    with contextlib.suppress(PermissionError):
                        yield from self._matches(moved, path.removeprefix(usual))

    def _may_be_there(self, path: str) -> bool:
        """Most are not, and many share a first name such as `.config`."""
        top = path.partition("/")[0]
        if top not in self._tops:
            self._tops[top] = not top or "*" in top or self._world.kind(self._world.home / top) != "absent"
        return self._tops[top]

    def _move(self, usual: str, value: str | None) -> None:
        for each in (value or "").split(":"):
            if moved := full_path(self._world, each):
                self._moves.append((usual, moved))

    def _matches(self, base: Path, pattern: str) -> Iterator[Path]:
        name, _, rest = pattern.lstrip("/").partition("/")
        kind = self._world.kind(base)
        if not name:
            yield from [base] if kind != "absent" else ()
        elif kind != "directory" or not os.access(base, os.X_OK):
            return
        elif "*" not in name:
            yield from self._matches(base / name, rest)
        else:
            with contextlib.suppress(OSError):
                for entry in self._world.entries(base):
                    if fnmatchcase(entry, name):
                        yield from self._matches(base / entry, rest)


def full_path(world: World, value: str) -> Path | None:
    """None for a relative path, and for a word such as `off`."""
    value = re.sub(_HOME, "~", value)
    return expand(world, value, world.cwd) if value.startswith(("/", "~/")) else None


def settings_text(world: World, path: Path) -> str:
    """Seats can read plans, so a proof holds the file's date and not a digest that a guess could be checked by."""
    with contextlib.suppress(BadInput, OSError):
        if world.modified(path):
            return (world.unrecorded().read(path) or b"").decode("utf-8-sig", errors="surrogateescape")
    return ""


def value_of(key: str, text: str) -> str | None:
    """A key's last value in INI, TOML, YAML or XML."""
    text = re.sub(r"(?s)<!--.*?(-->|\Z)", "", text)
    found = re.findall(rf"""(?m)(?:^[ \t]*+{key}[ \t]*+[=:][ \t"']*+|<{key}>\s*+)([^\r\n"'<#;]++)""", text)
    return found[-1].strip() if found else None
