"""The parts of a repository that a seat may write, and those that would run code outside it."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from policies.formats.git_layout import git_directories_of, git_pointer, is_worktree_of
from policies.sandbox.reach import Rule
from policies.world import World
from supervisor.base.proof import MAX_REFLOG_BYTES
from supervisor.base.safe_paths import read_plain_file
from supervisor.sandbox import git_settings
from supervisor.sandbox.git_store import logins
from supervisor.sandbox.git_store.linked import CONFIGS
from supervisor.sandbox.git_store.store import GitStore
from supervisor.sandbox.private_git.places import BORROWED
from supervisor.sandbox.real_paths import RealPaths

_REASON = "git runs what it names"
_SHARED = (
    "this repository's seats write to a copy, less logins; harmless changes reach the real one, "
    "and the others wait in `acompose trust`"
)
_GRANT = "--allow git-credentials"
_REPOSITORY_NAMES = ("*.git", ".bare")
_GITS_OWN = (
    r"[A-Z_]+|branches|common|commondir|config(\.\w+)?|description|fsmonitor--daemon(\.ipc)?|gc\.\w+|hooks|index|info"
    r"|lfs|logs|modules|objects|packed-refs|rebase-(apply|merge)|refs|reftable|remotes|rr-cache|sequencer|shallow"
    r"|sharedindex\.\w+|worktrees"
)


def git_directories(world: World, real: RealPaths, workspace: Path) -> tuple[Path, Path] | None:
    """The workspace's own git directory and the common one.

    A `.git` file is the checkout's to write, so it counts only if the directory that it names points back.
    """
    dot_git = workspace / ".git"
    if world.kind(dot_git) == "directory":
        return (dot_git, dot_git) if real.of(dot_git) == dot_git else None
    own = git_pointer(world, dot_git)
    if own is None:
        return None
    if own.parent.name == "worktrees" and git_pointer(world, own / "gitdir"):
        common, points_back = own.parent.parent, is_worktree_of(world, own, workspace)
    else:
        common, points_back = own, workspace in _checkouts_of_submodule(world, real, own)
    return (own, common) if points_back and own != workspace and _is_only_gits(world, common) else None


def _checkouts_of_submodule(world: World, real: RealPaths, directory: Path) -> Iterator[Path]:
    for name in CONFIGS:
        text = git_settings.of_repository(world, directory / name)
        yield from (real.of(directory / value) for value in git_settings.values(text, "core.worktree"))


def _is_only_gits(world: World, directory: Path) -> bool:
    """A seat can plant the pointer back in any directory that it was once granted, or beside a worktree."""
    submodules = [f"{name}/{inside}" for name in _REPOSITORY_NAMES for inside in ("modules", "worktrees/*/modules")]
    if any(map(directory.match, _REPOSITORY_NAMES)) or any(
        up.match(at) for up in directory.parents for at in submodules
    ):
        return True
    return all(re.fullmatch(_GITS_OWN, name) for name in world.unrecorded().entries(directory))


def other_tools_entries(world: World, directory: Path) -> list[str]:
    """What a git directory holds besides git's own files and ours, such as git-crypt's keys and included configs."""
    ours = r"config\.worktree|.*\.lock|seats-settings|" + BORROWED
    names = (name for name in world.unrecorded().entries(directory) if not re.fullmatch(ours, name))
    return sorted(name for name in names if name.startswith("config.") or not re.fullmatch(_GITS_OWN, name))


def git_rules(world: World, real: RealPaths, workspace: Path, checkout: Path) -> Iterator[Rule]:
    """The rules for one checkout, which is the workspace or lies in it."""
    dot_git = checkout / ".git"
    if world.kind(dot_git) == "absent":
        return
    found = git_directories(world, real, checkout)
    # One that does not point back is not opened. It is pinned all the same: the workspace or a grant may hold it.
    own, common = found or git_directories_of(world, checkout)
    # `git worktree remove` has to be able to delete the `.git` of a worktree inside the workspace.
    if not found or (own != dot_git and (checkout == workspace or own == common)):
        yield Rule(dot_git, "pinned", _REASON)
    if not found and world.kind(common / "objects") != "directory":
        return
    if found and own != dot_git:
        yield Rule(common, "write", "the workspace's git directory")
    yield from _repository(world, common, workspace)
    yield from _named_by_settings(world, real, checkout, own, common)


def _repository(world: World, directory: Path, workspace: Path) -> Iterator[Rule]:
    store = GitStore(str(world.state), str(directory))
    yield Rule(directory / "hooks", "pinned", _REASON, absent="directory")
    yield _covered(store, directory / store.place(), store.seats)._replace(absent="directory", own_copy=True)
    yield _covered(store, directory / "config", store.link("config"))._replace(absent=b"")
    yield from _worktree_config(world, store, "config.worktree")
    # It would send git to another directory's hooks and config. It can have no placeholder: with any such file, git
    # ignores `core.bare` and `core.worktree`. Only a directory with no config of its own has a use for one.
    is_users = world.kind(directory / "config") == "absent" and world.kind(directory / "commondir") != "absent"
    yield Rule(directory / "commondir", "pinned", _REASON, absent=None if is_users else "remove")
    yield from _submodules(world, directory / "modules", workspace)
    worktrees = directory / "worktrees"
    for name in world.entries(worktrees) if world.kind(worktrees) == "directory" else ():
        dot_git = git_pointer(world, worktrees / name / "gitdir")
        if dot_git == workspace / ".git":
            yield from (Rule(worktrees / name / file, "pinned", _REASON) for file in ("commondir", "gitdir"))
            yield from _worktree_config(world, store, f"worktrees/{name}/config.worktree")
        if dot_git and dot_git.is_relative_to(workspace):  # the keeper watches the others, which git may remove
            yield from _submodules(world, worktrees / name / "modules", workspace)
        else:
            yield Rule(worktrees / name, "pinned", "another worktree's git directory", is_other_worktree=True)


def _covered(store: GitStore, path: Path, source: str) -> Rule:
    return Rule(path, "pinned", _SHARED, source=source, git_directory=store.directory)


def _worktree_config(world: World, store: GitStore, name: str) -> Iterator[Rule]:
    """git reads it only in a repository that says so. Elsewhere the keeper watches for one."""
    path, config = Path(store.directory, name), git_settings.of_repository(world, Path(store.directory, "config"))
    if b"worktreeconfig" in config.lower() or world.kind(path) != "absent":
        yield _covered(store, path, store.link(name))._replace(absent=b"")


def clones_with_logins(world: World, workspace: Path) -> Iterator[Path]:
    """The clones in a workspace that need a copy of their config. A copy keeps a build from removing a clone."""
    for checkout in world.checkouts_beneath(workspace):
        config = b""
        with contextlib.suppress(OSError):  # a seat may have shut it
            if world.kind(checkout / ".git") == "directory":
                config = git_settings.of_repository(world, checkout / ".git/config")
        if logins.stripped(config) != config:
            yield checkout


def login_rules(world: World, rules: Iterable[Rule], *, is_granted: bool) -> Iterator[Rule]:
    """For the logins beside each repository's config: in the files that it includes, `FETCH_HEAD` and the reflogs."""
    for rule in [each for each in rules if each.git_directory and each.path.name in CONFIGS]:
        store = GitStore(str(world.state), rule.git_directory or "")
        files = dict(git_settings.with_includes(world, {rule.path: git_settings.of_repository(world, rule.path)}))
        # Their content is not recorded, or every fetch and commit would end the plan.
        logs = [rule.path.with_name("FETCH_HEAD"), *_reflogs_to_search(world, rule.path)]
        files |= {log: read_plain_file(str(log), MAX_REFLOG_BYTES) or b"" for log in logs}
        for file in [file for file, text in files.items() if logins.stripped(text) != text]:
            if is_granted:
                yield Rule(Path(store.logins), "read", "the logins in the repository's git config")
            elif file != rule.path:
                world.modified(path := world.resolve(file))
                covered = _covered(store, path, store.stripped(str(path)))
                is_log = file in logs
                yield covered._replace(reason="it holds a login", remedy=_GRANT, own_copy=is_log, is_git_log=is_log)


def _reflogs_to_search(world: World, config: Path) -> list[Path]:
    """`git pull URL` notes the URL whole, in the reflog of HEAD and that of its branch. So did older gits' `clone`."""
    if config.name != "config":
        return []
    directory = config.parent
    owns = [directory, *(directory / "worktrees" / name for name in world.entries(directory / "worktrees"))]
    if not (heads := [head for own in owns if world.urls_with_user(head := own / "logs/HEAD")]):
        return []
    return [*heads, *(log for kind in ("heads", "remotes") for log in sorted(directory.glob(f"logs/refs/{kind}/**/*")))]


def _submodules(world: World, directory: Path, workspace: Path) -> Iterator[Rule]:
    """A submodule's name may hold slashes, so its repository can be at any depth."""
    for name, kind in world.entries(directory).items():
        if kind == "directory":
            # A seat can remove HEAD for the next launch to see, but not the pinned config.
            is_repository = any(world.kind(directory / name / mark) == "file" for mark in ("config", "HEAD"))
            yield from (_repository if is_repository else _submodules)(world, directory / name, workspace)


def _named_by_settings(world: World, real: RealPaths, workspace: Path, own: Path, common: Path) -> Iterator[Rule]:
    """Your own config, included files and `core.hooksPath`. Only git's own directory gets placeholders."""
    pinned = [common / "config", own / "config.worktree"]
    for file, text in git_settings.all_files(world, pinned):
        if file not in pinned and world.kind(file) != "directory":
            is_gits = real.of(file).is_relative_to(common)
            if is_gits or world.kind(file) == "file":
                yield Rule(file, "pinned", _REASON, absent=b"" if is_gits else None)
        for value in git_settings.values(text, "core.hookspath"):
            hooks = git_settings.path_of(world, value, workspace)
            # Among the project's files, hooks are its own code: `npm install` rewrites husky's, and fails if it cannot.
            if common in real.of(hooks).parents:
                yield Rule(hooks, "pinned", _REASON, absent="directory")
            elif not real.of(hooks).is_relative_to(workspace):
                yield Rule(hooks, "pinned", _REASON)
