"""The user's git config for a back end without mounts. git stops at a config file that it cannot read."""

import re
from pathlib import Path

from harness_adapters.protocol import File, Setup
from policies.sandbox.reach import Reach
from policies.world import World, directory_from
from supervisor.sandbox import git_settings

VARIABLE = "GIT_CONFIG_GLOBAL"
_FOLDER = ".settings/git"
_RELATIVE_CONDITION = rb"gitdir(/i)?:\./"
_INCLUDE = r"""(?im)(?<![\w-])(path[ \t]*+=[ \t]*+)(?:"([^"\n]*+)"|([^\s#;]++))"""


def git_by_variable(world: World, reach: Reach, home: Path, *, rules_follow_files: bool) -> Setup:
    """If one of the files is or may become unreadable, send git to copies of them all, which include each other.

    One with a secret is. So is one that `git config --global` replaces outside, if the `rules_follow_files`.
    """
    found = {file: world.resolve(file) for file, _ in git_settings.all_files(world, [])}
    files = {file: real for file, real in found.items() if real in reach.copies}
    can_move = files and not any(re.search(_RELATIVE_CONDITION, reach.copies[real].data) for real in files.values())
    is_complete = all(file in files or world.kind(file) == "absent" for file in found)
    has_secret = any(reach.rule_for(real).access == "filtered" for real in files.values())
    if not (has_secret or (rules_follow_files and can_move and is_complete)):
        return Setup()
    names = {file: f"{_FOLDER}/{number}" for number, file in enumerate(files)}

    def text_of(file: Path) -> str:
        def include(line: re.Match[str]) -> str:
            target = git_settings.path_of(world, line[2] or line[3] or "", file.parent)
            place = home / names[target] if target in names else target
            return f'{line[1]}"{place}"' if target in found else line[0]

        return re.sub(_INCLUDE, include, reach.copies[files[file]].data.decode("utf-8-sig", "surrogateescape"))

    chosen = world.variable(VARIABLE)
    usual = [directory_from(world, "XDG_CONFIG_HOME", ".config") / "git/config", world.home / ".gitconfig"]
    tops = [file for file in ([world.cwd / chosen] if chosen else usual) if file in files]
    # Joined and not included, since `git config --global` follows no includes.
    joined = File(f"{_FOLDER}/config", "\n".join(map(text_of, tops)))
    copies = (File(name, text_of(file)) for file, name in names.items())
    return Setup(env={VARIABLE: str(home / joined.path)}, entries=(joined, *copies))
