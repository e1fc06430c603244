"""The files that a seat saved in its home and its temporary directories, as against what its tools left there.

They stay in the seat's directory, `seats/ID`, each at its full path. The hand-off may load this module, so it imports
more than built-ins only once there is a name to judge.
"""

import errno
import os
import stat

from supervisor.base.safe_paths import ParentOf, open_directory, read_plain_file
from supervisor.base.system import read_regular, remove_tree
from supervisor.base.tree_walk import open_listable, remove_entry, walk
from supervisor.sandbox import layers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

KEPT_DAYS = 30
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
# What harnesses, toolchains and our `ps` make for themselves. Claude Code's scratchpad is where its model saves files.
_LITTER = r"""(?x) ((/tmp)?/nested-[\w-]+)* (/var)? /tmp/ (
    claude-\d+ (?!/[^/]+/[^/]+/scratchpad/) | claude-\w{4}-cwd | cc-(daemon|socks)[^/]* | codex-(daemon|bwrap)[^/]*
    | \.tmp[^/]* | \.[^/]+\.(so|node|hm|dylib) | [^/]+\.lock | (node|v8)-compile-cache[^/]* | hsperfdata_[^/]+
    | pytest-of-[^/]+ | go-build\d+ | (tmux|tsx|bunx)-\d+[^/]* | jest_\w+ | pip-(install|unpack|build)-[^/]+
    | jiti | agent-compose-running-\w+\.json
) (/|$)"""
# No rule looks further beneath the home or a temporary directory.
_TELLING_DEPTH = 8
_EDITED = "edited"
_WORKTREES = "worktrees"
_MAX_EDITED_BYTES = 1 << 20


def is_plain(name: str) -> bool:
    """Whether a name at the top of a home is for people. Hidden names and toolchains' directories are not."""
    if name.startswith("."):
        return False
    from policies.sandbox.tools import TOOLS

    places = (path for tool in TOOLS.values() for path in (*tool.programs, *tool.caches))
    return not any(path.partition("/")[0] == name for path in places)


def plain_names(directory: str) -> list[str]:
    try:
        return sorted(filter(is_plain, layers.names_in(directory)))
    except PermissionError:  # a running seat has shut its home
        return []


def keep_copies(upper: str, seat_directory: str, home: str) -> "Iterator[None]":
    """Link what a seat saved in its home into its own directory, out of later seats' reach. It yields at each file."""
    os.close(open_listable(upper, open_up=True))
    for top in plain_names(upper):
        if stat.S_ISDIR((status := os.lstat(f"{upper}/{top}")).st_mode):
            for cursor, name, status in walk(f"{upper}/{top}", open_up=True):
                _link(name, status, cursor.directory, seat_directory, [home, top, *cursor.names])
                yield
        else:
            _link(f"{upper}/{top}", status, None, seat_directory, [home])


def keep_edits(upper: str, seat_directory: str, overlay: "layers.Overlay", settings: str) -> "Iterator[None]":
    """Link the seat's versions of the user's settings and scripts, which no layer takes. It yields at each file."""
    path = overlay["path"]
    os.close(open_listable(upper, open_up=True))
    originals = {name: f"{path}/{name}" for name in os.listdir(upper)} if overlay["holds_programs"] else {}
    for cursor, name, status in walk(settings + path):
        if _has_content(status):
            relative = "/".join((*cursor.names, name))
            originals[relative] = f"{settings}{path}/{relative}"
    for relative, original in originals.items():
        try:
            with ParentOf(relative, upper) as (directory, name):
                edited = read_regular(name, _MAX_EDITED_BYTES, directory, os.O_NOFOLLOW)
                is_saved_already = not overlay["shows_real"] and is_plain(relative.partition("/")[0])
                if (
                    edited
                    and not is_saved_already
                    and read_plain_file(original, _MAX_EDITED_BYTES) not in (None, edited)
                ):
                    way = [_EDITED, path, os.path.dirname(relative)]
                    _link(name, os.lstat(name, dir_fd=directory), directory, seat_directory, way)
        except OSError as error:
            if error.errno in DISK_FULL:
                raise
        yield


def keep_worktree(upper: str, seat_directory: str, overlay: "layers.Overlay", worktree: str) -> "Iterator[None]":
    """Link what a seat wrote in a worktree. Under a hidden name, `gc` takes it for a cache. It yields at each file."""
    relative = worktree.removeprefix(f"{overlay['path']}/")
    if relative != worktree and (overlay["shows_real"] or not is_plain(relative.partition("/")[0])):
        yield from _link_worktree(upper, relative, seat_directory, worktree)


def complete_worktree(root: str, seat_directory: str, worktree: str) -> "Iterator[None]":
    """Once the layer has the seat's writes, add the rest of a worktree that it wrote in. It yields at each file."""
    if os.path.isdir(f"{seat_directory}/{_WORKTREES}{worktree}"):
        yield from _link_worktree(root, worktree, seat_directory, worktree)


def _link_worktree(tree: str, path: str, seat_directory: str, worktree: str) -> "Iterator[None]":
    try:
        place = ParentOf(path, tree)
    except OSError:
        return
    with place as (parent, top):
        for cursor, name, status in walk(top, parent):
            _link(name, status, cursor.directory, seat_directory, [_WORKTREES, worktree, *cursor.names])
            yield


def _link(source: str, status: os.stat_result, directory: int | None, seat_directory: str, way: list[str]) -> None:
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
        return
    try:
        os.makedirs(seat_directory, 0o700, exist_ok=True)
        place = open_directory("/".join(way), seat_directory, create=True)
        try:
            os.link(source, os.path.basename(source), src_dir_fd=directory, dst_dir_fd=place, follow_symlinks=False)
        finally:
            os.close(place)
    except OSError as error:
        if error.errno in DISK_FULL:
            raise


class _Litter:
    """Tells what in a seat's directory is of no use once the seat has ended."""

    def __init__(self, home: str) -> None:
        self._home = f"{home}/"
        self._depth = home.count("/") + _TELLING_DEPTH
        self._plain: dict[str, bool] = {}

    def includes(self, way: list[str], name: str) -> bool:
        path = "/".join(["", *way[: self._depth], name])
        if path.startswith(self._home):
            top = path.removeprefix(self._home).partition("/")[0]
            if top not in self._plain:
                self._plain[top] = is_plain(top)
            return not self._plain[top]
        import re

        return bool(re.match(_LITTER, path))


def _has_content(status: os.stat_result) -> bool:
    """Empty files are locks and places for mounts."""
    return stat.S_ISREG(status.st_mode) and status.st_size > 0


def saved_in(seat_directory: str, home: str) -> "Iterator[str]":
    """The path of each saved file, from the seat's directory on."""
    litter = _Litter(home)
    for cursor, name, status in walk(seat_directory):
        if _has_content(status) and not litter.includes(cursor.names, name):
            yield "/".join(["", *cursor.names, name])


def is_temporary(path: str, home: str) -> bool:
    """Whether a path from `saved_in` was in a temporary directory."""
    return path.startswith(("/tmp/", "/var/tmp/")) and not path.startswith(f"{home}/")


def tidy(seat_directory: str, home: str) -> int:
    """Remove an ended seat's litter, and its whole directory if it saved nothing. Returns how many files it saved."""
    litter, count = _Litter(home), 0
    for cursor, name, status in walk(seat_directory, open_up=True):
        if _has_content(status) and not litter.includes(cursor.names, name):
            count += 1
    if not count:
        remove_tree(seat_directory)
        return 0
    for cursor, name, status in walk(seat_directory):
        if litter.includes(cursor.names, name) or stat.S_ISSOCK(status.st_mode):
            try:
                remove_entry(cursor.directory, name, status)
            except OSError:
                continue  # a saved file is beneath it
    return count


def in_session_home(home: str) -> list[str]:
    """What seats saved at the top of a session home, where everything of ours is hidden or a link."""
    if os.path.islink(replaced := f"{home}/.replaced"):
        replaced = ""
    paths = [f"{place}/{name}" for place in filter(None, (home, replaced)) for name in plain_names(place)]
    return [path for path in paths if not os.path.islink(path)]
