"""The wrappers that stand on PATH in a harness's place: their text, and where `init` puts them."""

import shlex
import sys
from pathlib import Path

from policies import IS_MACOS
from policies.world import World, directory_from
from supervisor.base.installation import INSTALL_ROOT

_MARK = "# Made by `agent-compose shim`."
# Longer interpreter lines are cut short by some kernels.
_MAX_SHEBANG = 127


def wrapper_source(words: list[str], upkeep: tuple[str, ...]) -> str:
    """A script that runs `agent-compose WORDS` and its own arguments, with no shell and no `site` to wait for."""
    shebang = f"#!{sys.executable} -IS"
    if len(shebang) > _MAX_SHEBANG or len(sys.executable.split()) > 1:
        shebang = f"#!/bin/sh\n'''exec' {shlex.quote(sys.executable)} -IS \"$0\" \"$@\"\n' '''"
    return f"""\
{shebang}
{_MARK} Keep it on PATH ahead of the real program.
import sys

sys.path.insert(0, {str(INSTALL_ROOT)!a})
try:
    from supervisor.handoff import main
except ImportError:  # an upgrade moved the package
    __import__("site").main()
    from supervisor.handoff import main

main("agent-compose", {words!a} + sys.argv[1:], {upkeep!a})
"""


def is_wrapper(world: World, path: Path) -> bool:
    if world.kind(path) != "file":
        return False
    with path.open("rb") as file:  # only its start, since a real harness is huge
        return _MARK.encode() in file.read(4096)


def folder_of(world: World) -> Path:
    """One that no seat can write, and that holds nothing of another installer's."""
    return world.state / "bin"


def path_setting(world: World) -> tuple[Path, str]:
    """The file that the user's shell reads at its start, and the line for it that puts the wrappers first."""
    folder = f'"$HOME/{folder_of(world).relative_to(world.home)}"'
    shell = Path(world.variable("SHELL") or "sh").name
    if shell == "fish":
        return directory_from(world, "XDG_CONFIG_HOME", ".config") / "fish/config.fish", f"set -gx PATH {folder} $PATH"
    files = {
        "zsh": directory_from(world, "ZDOTDIR", ".") / ".zshrc",
        "bash": world.home / (".bash_profile" if IS_MACOS else ".bashrc"),
    }
    return files.get(shell, world.home / ".profile"), f'export PATH={folder}:"$PATH"'
