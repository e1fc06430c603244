"""Whether a checkpoint's version of a file in a git directory gives git something new to run."""

import os
import stat
from collections.abc import Collection

from policies.formats.git_edits import settings_in
from policies.sandbox.git_harm import is_harmless_hook, runs_nothing
from supervisor.checkpoints.store import MODE, is_kept
from supervisor.checkpoints.trees import CheckpointTree

USUAL_COMMONDIR = b"../..\n"
"""What git writes in the git directory of a linked worktree."""


def adds_a_command(git: str, path: str, tree: CheckpointTree, known: Collection[CheckpointTree]) -> bool:
    """Whether it is a hook, a `commondir` or a config with such a setting in `tree`, and in none of the `known`."""
    entry, name = tree.at(path), os.path.basename(path)
    if not entry or stat.S_ISDIR(entry[MODE]) or any(each.at(path) == entry for each in known):
        return False
    is_readable = stat.S_ISREG(entry[MODE]) and is_kept(entry)
    top = path.removeprefix(f"{git}/").partition("/")[0]
    if top == "hooks":
        return not (name.endswith(".sample") or is_harmless_hook(name, tree.read(path)))
    if top not in (name, "worktrees"):  # such as a branch that is called `config`
        return False
    if name == "commondir":
        return top != "worktrees" or tree.read(path) != USUAL_COMMONDIR
    if name not in ("config", "config.worktree"):
        return False
    others = [settings_in(each.read(path)) for each in known]
    return not is_readable or any(
        all(each.get(key) != values for each in others) and not runs_nothing(key, values, lambda _: False)
        for key, values in settings_in(tree.read(path)).items()
    )
