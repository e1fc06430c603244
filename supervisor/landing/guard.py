"""Git for a tree that holds a child's files. Your hooks, filters and merge drivers could run any of them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from policies.errors import Failure
from supervisor.base.users_programs import search_path_outside
from supervisor.dispatch.git import git
from supervisor.dispatch.repository import Repository, linked_worktrees
from supervisor.storage.recorder import Recorder

_ALWAYS = {
    "core.hooksPath": "/dev/null",
    "submodule.recurse": "false",
    "rerere.enabled": "false",
    "merge.autoStash": "false",
    "maintenance.auto": "false",
    "gc.auto": "0",
}
# These only read the data that git gives them.
_HARMLESS = re.compile(r'true|cat|"?(/[\w/.+-]+/)?git[ -](lfs|crypt)"? (clean|smudge|filter-process)[\w =%-]*')
_TEXT_MERGE = "git merge-file --marker-size=%L %A %O %B"


class Guard(NamedTuple):
    world: Recorder
    """Git that is run with its environment has those programs switched off."""
    filters: list[str]
    """The names of the filters among them."""

    def unfiltered(self, checkout: Path) -> list[str]:
        """The checkout's files that such a filter applies to."""
        patterns = [f":(attr:filter={name})" for name in self.filters if re.fullmatch(r"[\w-]+", name, re.ASCII)]
        listing = git(self.world, checkout, "ls-files", "-z", "--", *patterns) if patterns else ""
        return list(filter(None, (listing or "").split("\0")))


def guard_for(world: Recorder, repository: Repository, checkouts: Sequence[Path] = ()) -> Guard:
    """`checkouts` are those whose own git settings count too."""
    places = [str(path) for path in (repository.main, *linked_worktrees(world, repository))]
    path = search_path_outside(world.env, places)
    outside = Recorder({**world.env, "PATH": path}, world.cwd)
    settings, filters = dict(_ALWAYS), set()
    for checkout in {repository.root, *checkouts}:
        wanted = r"^(filter\..+\.(clean|smudge|process)|merge\..+\.driver)$"
        listing = git(outside, checkout, "config", "-z", "--get-regexp", wanted, may_say_no=True) or ""
        for key, _, command in (entry.partition("\n") for entry in listing.split("\0") if entry):
            if not command or _HARMLESS.fullmatch(command):
                continue
            if "=" in key:
                raise Failure(f"git's setting {key} cannot be switched off for a child's files; rename it")
            if key.startswith("merge."):
                settings[key] = _TEXT_MERGE
            else:
                filters.add(name := key.removeprefix("filter.").rpartition(".")[0])
                settings |= {f"filter.{name}.{part}": "" for part in ("clean", "smudge", "process")}
                settings[f"filter.{name}.required"] = "false"
    # The variable is how git passes `-c` on, so it reaches the git that other modules run for us too.
    quoted = ["'" + f"{key}={value}".replace("'", r"'\''") + "'" for key, value in settings.items()]
    parameters = " ".join(filter(None, (world.variable("GIT_CONFIG_PARAMETERS"), *quoted)))
    return Guard(Recorder({**outside.env, "GIT_CONFIG_PARAMETERS": parameters}, world.cwd), sorted(filters))
