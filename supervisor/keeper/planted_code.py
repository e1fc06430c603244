"""The search, once a seat has ended, for new or changed files that git or a harness would obey."""

import os
import time

from policies.formats.git_files import MAX_POINTER_BYTES, pointer_target
from supervisor.base.system import read_regular
from supervisor.keeper.placeholders import is_placeholder_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_SEARCH_SECONDS = 10
_MAX_NAMED = 200
# In a git directory. The last three hold remotes in an old form, and the commands of `git rebase --continue`.
_GIT_RUNS = ("config", "config.worktree", "commondir", "hooks", "remotes", "branches", "rebase-merge/git-rebase-todo")
# `core.hooksPath` can name any directory, and those that husky and its like make are ignored, so in no diff.
_HOOKS = {
    *("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit", "pre-push", "pre-rebase"),
    *("post-checkout", "post-merge", "post-rewrite", "post-index-change", "reference-transaction", "pre-auto-gc"),
    *("applypatch-msg", "pre-applypatch", "post-applypatch", "sendemail-validate"),
}


def changed(workspace: str, project_settings: list[str], began_ns: int) -> tuple[list[str], bool]:
    """The files, and whether the search got to its end."""
    found: set[str] = set()
    deadline = time.monotonic() + _SEARCH_SECONDS
    for path in _obeyed(workspace, project_settings):
        if time.monotonic() > deadline or len(found) == _MAX_NAMED:
            return sorted(found), False
        if path and _changed_since(path, began_ns):
            found.add(path)
    return sorted(found), True


def _changed_since(path: str, began_ns: int) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return False
    # A file's clock can be a tick behind ours.
    return status.st_ctime_ns >= began_ns - 4_000_000 and not is_placeholder_file(status)


def _obeyed(workspace: str, project_settings: list[str]) -> "Iterator[str | None]":
    """None now and then, so that the caller can watch the time."""
    for name in (*project_settings, ".husky"):
        yield from _files(f"{workspace}/{name}")
    pending = [workspace, *_repository_elsewhere(workspace)]
    while pending:
        directory = pending.pop()
        try:
            entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in os.scandir(directory)}
        except OSError:
            continue
        yield f"{directory}/.git" if entries.get(".git") is False else None
        # The search goes on beneath it, or a file named HEAD would be enough to end it.
        if "HEAD" in entries and ("objects" in entries or "commondir" in entries):
            ordinary = "commondir" if _is_ordinary_worktree(directory) else None
            for name in (each for each in _GIT_RUNS if each != ordinary):
                yield from (path for path in _files(f"{directory}/{name}") if not path.endswith(".sample"))
            yield from [f"{directory}/{name}" for name in entries if name.startswith("commondir.removed-")]
        if "/node_modules/" not in f"{directory.removeprefix(workspace)}/":
            yield from [f"{directory}/{name}" for name in _HOOKS.intersection(entries) if not entries[name]]
        pending += [f"{directory}/{name}" for name, is_directory in entries.items() if is_directory]


def _is_ordinary_worktree(directory: str) -> bool:
    """Whether its `commondir` leads only to the repository around it, which the search covers."""
    common = _pointer(directory, "commondir")
    return common == "../.." and all(os.path.lexists(f"{directory}/{common}/{name}") for name in ("HEAD", "objects"))


def _repository_elsewhere(workspace: str) -> list[str]:
    """The git directory of a linked worktree or a submodule. A seat that points it elsewhere has changed `.git`."""
    own = os.path.join(workspace, named) if (named := _pointer(workspace, ".git")) else None
    if not own or not os.path.isfile(f"{own}/HEAD"):
        return []
    own = os.path.realpath(own)
    common, folder = os.path.split(os.path.dirname(own))
    return [common if folder == "worktrees" else own]


def _pointer(directory: str, name: str) -> str:
    try:
        data = read_regular(f"{directory}/{name}", MAX_POINTER_BYTES, None, os.O_NOFOLLOW)
    except OSError:
        return ""
    return os.fsdecode(pointer_target(name, data or b"") or b"")


def _files(path: str) -> "Iterator[str]":
    if os.path.islink(path) or not os.path.isdir(path):
        yield path
        return
    for directory, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name != "node_modules"]
        yield from [f"{directory}/{name}" for name in names]
