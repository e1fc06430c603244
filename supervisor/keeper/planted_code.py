"""The search, once a seat has ended, for repositories that it made and for changed files that can run later."""

import os
import time

from policies.errors import Failure
from policies.formats.git_files import PRIVATE_FOLDER
from policies.runs_later import why_it_runs_later
from supervisor.base.safe_paths import is_within
from supervisor.keeper.placeholders import is_placeholder_file
from supervisor.keeper.planted_git import PlantedGit, changed_since
from supervisor.sandbox.git_store.linked import CONFIGS, directories_behind, git_directory_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_SEARCH_SECONDS = 10
_MAX_NAMED = 200


def search(planted: PlantedGit, project_settings: list[str], began_ns: int) -> tuple[list[str], bool]:
    """Set aside what git would run. Returns the files that can still run later, and whether the search was whole."""
    workspace, found, is_whole = planted.workspace, set(), True
    deadline = time.monotonic() + _SEARCH_SECONDS
    settings = [os.path.relpath(path, workspace) for path in project_settings]
    own = git_directory_of(workspace)
    elsewhere = [each for each in directories_behind(own)[1:2] if each in planted.writable] if own else []
    for directory, names in _listings([workspace, *elsewhere], began_ns):
        if time.monotonic() > deadline:
            is_whole = False
            break
        try:
            _check_repositories(planted, directory, names)
        except (OSError, Failure):
            is_whole = False
        for path in [f"{directory}/{name}" for name, is_directory in names.items() if not is_directory]:
            if not changed_since(path, began_ns) or _is_judged(planted, path) or planted.is_as_before(path):
                continue
            if (
                why_it_runs_later(path.removeprefix(f"{workspace}/"), harness_settings=settings)
                or "/commondir.removed-" in path
            ):
                found.add(path)
    named = sorted(path for path in {*found, *planted.renamed} if _is_there(path))
    return named[:_MAX_NAMED], is_whole and len(named) <= _MAX_NAMED


def _check_repositories(planted: PlantedGit, directory: str, names: dict[str, bool]) -> None:
    if ".git" in names:
        planted.check_pointer(f"{directory}/.git", own := git_directory_of(directory))
        for each in directories_behind(own) if own else ():
            planted.check(each)
    if "HEAD" in names and ({"objects", "refs"} <= names.keys() or "commondir" in names):
        # git enters a submodule's at a fetch, checked out or not.
        planted.check(directory, is_linked=any(is_within(directory, f"{each}/modules") for each in planted.linked))


def _is_judged(planted: PlantedGit, path: str) -> bool:
    """Whether it is a hook, config or pointer that `planted` has checked, and so is harmless."""
    directory, _, name = path.rpartition("/")
    is_config = name in (*CONFIGS, "commondir") and directory in planted.checked
    return name == ".git" or is_config or path.rpartition("/hooks/")[0] in planted.checked


def _is_there(path: str) -> bool:
    try:
        return not is_placeholder_file(os.lstat(path))
    except OSError:
        return False


def _listings(pending: list[str], began_ns: int) -> "Iterator[tuple[str, dict[str, bool]]]":
    """Each directory beneath these, with whether each of its entries is one too."""
    while pending:
        directory = pending.pop()
        try:
            is_unlistable = not os.access(directory, os.R_OK) and os.access(directory, os.X_OK)
            if is_unlistable and changed_since(directory, began_ns):  # git can still enter it
                os.chmod(directory, os.lstat(directory).st_mode & 0o7777 | 0o400)
            names = {entry.name: entry.is_dir(follow_symlinks=False) for entry in os.scandir(directory)}
        except OSError:
            continue
        if os.path.dirname(directory).endswith("/worktrees"):  # a child's own, which the user's git does not enter
            names.pop(PRIVATE_FOLDER, None)
        yield directory, names
        pending += [f"{directory}/{name}" for name, is_directory in names.items() if is_directory]
