"""What a launch makes ready for git: its seats' hooks and configs, and a note of the unpinned repositories."""

import marshal
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from policies.formats.git_layout import git_directories_of
from policies.sandbox.reach import Reach, Rule
from policies.world import World
from supervisor.base.seats_remotes import folder_in
from supervisor.base.system import digest
from supervisor.sandbox import git_settings
from supervisor.sandbox.backends import Backend
from supervisor.sandbox.git_store import logins
from supervisor.sandbox.git_store.files import put, read_config, read_hooks
from supervisor.sandbox.git_store.linked import CONFIGS, linked_directories
from supervisor.sandbox.git_store.store import GitStore


class Prepared(TypedDict):
    holds_pins: bool
    """Whether the back end can keep a path read-only inside a writable one."""
    before: str | None
    """The file with the hooks and configs, as they were at the launch, of repositories that the seat can change."""


def prepared(world: World, reach: Reach, backend: Backend) -> Reach:
    if backend.mounts:
        fill_stores(world, reach)
    else:  # a pin alone would only make every fetch and commit fail
        reach = reach._replace(rules={path: rule for path, rule in reach.rules.items() if not rule.is_git_log})
    holds_pins = backend.mounts or backend.enforces(reach, Rule(reach.workspace / ".git", "pinned", ""))
    git: Prepared = {"holds_pins": holds_pins, "before": _note_unpinned(world, reach, holds_pins)}
    return reach._replace(git=git)


def for_a_server(world: World, reach: Reach) -> Reach:
    """It gets the real hooks and config, less logins. With a seat's, its git would run the seat's commands."""
    rules = dict(reach.rules)
    for path, rule in [each for each in rules.items() if each[1].git_directory]:
        text = read_config(str(path)) or b""
        if "git-credentials" in reach.grants or (logins.stripped(text) == text and not rule.is_git_log):
            rules[path] = rule._replace(source=None, git_directory=None)
        else:
            rules[path] = rule._replace(source=GitStore(str(world.state), str(rule.git_directory)).stripped(str(path)))
            _store_stripped(world, rules[path])
    return reach._replace(rules=rules)


def _store_stripped(world: World, rule: Rule) -> None:
    world.modified(rule.path)
    with GitStore(str(world.state), str(rule.git_directory)):
        put(str(rule.source), (0o644, logins.stripped(read_config(str(rule.path)) or b"")))
    world.kind(Path(str(rule.source)))


def fill_stores(world: World, reach: Reach) -> None:
    """Bring up to date whatever is mounted in place of git's own files. A change on either side ends the plan."""
    configs: dict[Path, list[str]] = {}
    for path, rule in reach.rules.items():
        if not rule.git_directory:
            continue
        directory = Path(rule.git_directory)
        names = configs.setdefault(directory, [])
        store = GitStore(str(world.state), rule.git_directory)
        if rule.source == store.seats:
            _observe_hooks(world, path)
        elif rule.source == store.stripped(str(path)):
            _store_stripped(world, rule)
        else:
            world.modified(path)
            names.append(str(path.relative_to(directory)))
    for directory, names in configs.items():
        with GitStore(str(world.state), str(directory)) as store:
            if not store.merge(names):
                world.distrust()
        world.modified(Path(store.record))


def _observe_hooks(world: World, folder: Path) -> None:
    for name, kind in world.entries(folder).items():
        if kind == "directory":
            _observe_hooks(world, folder / name)
        elif kind == "link":
            world.links(folder, (name,))
        elif not name.endswith(".sample"):
            world.modified(folder / name)
            world.status(folder / name)


def _note_unpinned(world: World, reach: Reach, holds_pins: bool) -> str | None:
    """Store the hooks and configs that the seat could change directly, so that its keeper can tell the user's own.

    Returns the file, or None if there are none.
    """
    pinned = {path for path in reach.paths("pinned") if holds_pins}
    found = {}
    for directory in dict.fromkeys(_git_directories(world, reach)):
        if not pinned.isdisjoint((directory, *directory.parents)):
            continue
        names = [name for name in CONFIGS if directory / name not in pinned]
        configs = {name: text for name in names if (text := read_config(f"{directory}/{name}"))}
        hooks = {} if directory / "hooks" in pinned else read_hooks(f"{directory}/hooks")
        if hooks or "config" in configs:
            _observe_hooks(world, directory / "hooks")
        for name in configs:
            world.modified(directory / name)
        if configs or hooks:
            found[str(directory)] = configs, {name: hook for name, hook in hooks.items() if ".sample" not in name}
    for folder in _projects_hooks(world, reach):
        found[str(folder)] = {}, read_hooks(str(folder))
    if not found:
        return None
    data = marshal.dumps(found, 2)  # later versions write the same value in several ways
    os.makedirs(notes := folder_in(os.path.realpath(world.state)), 0o700, exist_ok=True)
    put(path := f"{notes}/{digest(data)}.before", (0o600, data))
    world.kind(Path(path))
    return path


def _projects_hooks(world: World, reach: Reach) -> Iterator[Path]:
    """husky writes its hooks again at every install, which is no news if they are the same."""
    config = git_settings.of_repository(world, git_directories_of(world, reach.workspace)[1] / "config")
    for value in git_settings.values(config, "core.hookspath")[-1:]:
        if reach.workspace in (folder := git_settings.path_of(world, value, reach.workspace)).parents:
            yield folder


def _git_directories(world: World, reach: Reach) -> Iterator[Path]:
    checkouts = (reach.workspace, *world.checkouts_beneath(reach.workspace))
    covered = [rule.git_directory for rule in reach.rules.values() if rule.git_directory]
    for directory in map(Path, (*linked_directories(map(str, checkouts)), *covered)):
        rule = reach.rule_for(directory)
        if rule.access == "write" or (rule.access == "read" and rule.explicit):  # a grant can open that later
            yield directory
    for _, text in git_settings.all_files(world, []):  # what `git clone` copies into each new repository
        for value in git_settings.values(text, "init.templatedir"):
            yield world.resolve(git_settings.path_of(world, value, world.home))
