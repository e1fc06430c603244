"""Changing a layer's `root`, which no running seat may see change. It imports built-in modules only.

Linux leaves it undefined what an overlay shows once a lower directory changes. So all changes are made in the next
generation, `next-N`. That is `root` itself if no seat runs, and else a copy of it by hard links. N is the inode of
the `root` that it was copied from, or 0. A kill leaves it for the next merge to go on with.
"""

import os
import stat

from supervisor.base import kernel
from supervisor.base.locks import Lock
from supervisor.base.system import remove_tree
from supervisor.base.tree_walk import Cursor
from supervisor.sandbox import layers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection

_AT_FDCWD, _EXCHANGE = -100, 2


def begin(layer: str, ended: "Collection[str]", in_time: "Callable[[], None]") -> str:
    """The directory in which to make changes. The caller holds `seats`, and `in_time` raises to give up."""
    root = f"{layer}/root"
    if os.path.isdir(following := _following(layer)):
        return following
    if not os.path.isdir(root):
        os.mkdir(following, 0o700)
        return following
    with Lock(layer, is_directory=True):  # no seat starts meanwhile
        if layers.seats_in(layer).keys() <= set(ended):
            os.rename(root, taken := f"{layer}/{layers.TAKEN}")
            return taken
    remove_tree(copy := f"{layer}/{layers.NEXT}copying")
    os.mkdir(copy, 0o700)
    try:
        _link_tree(root, copy, in_time)
    except OSError:
        remove_tree(copy)
        raise
    os.rename(copy, following)
    return following


def publish(layer: str) -> None:
    """Make the next generation the one that seats start with, if there is one. The last is left in its place."""
    root = f"{layer}/root"
    if not os.path.isdir(following := _following(layer)):
        return
    if os.path.isdir(root):
        kernel.call("renameat2", _AT_FDCWD, os.fsencode(following), _AT_FDCWD, os.fsencode(root), _EXCHANGE, about=root)
    else:
        os.rename(following, root)


def spent(layer: str) -> list[str]:
    """What `publish` left, and what a kill left of a copy."""
    paths = (f"{layer}/{name}" for name in layers.names_in(layer) if name.startswith(layers.NEXT))
    return [path for path in paths if path != _following(layer)]


def _following(layer: str) -> str:
    try:
        return f"{layer}/{layers.NEXT}{os.stat(f'{layer}/root').st_ino}"
    except FileNotFoundError:
        return f"{layer}/{layers.TAKEN}"


def _link_tree(original: str, copy: str, in_time: "Callable[[], None]") -> None:
    with Cursor(original, open_up=True) as source, Cursor(copy) as target:
        pending = [_entries(source)]
        while pending[-1] or source.names:
            if not pending[-1]:
                status = os.fstat(source.directory)
                os.fchmod(target.directory, stat.S_IMODE(status.st_mode))
                os.utime(target.directory, ns=(status.st_atime_ns, status.st_mtime_ns))
                pending.pop()
                source.up()
                target.up()
                continue
            name, is_directory = pending[-1].pop()
            if is_directory:
                in_time()
                os.mkdir(name, 0o700, dir_fd=target.directory)
                source.down(name)
                target.down(name)
                pending.append(_entries(source))
            else:
                os.link(name, name, src_dir_fd=source.directory, dst_dir_fd=target.directory, follow_symlinks=False)


def _entries(place: Cursor) -> list[tuple[str, bool]]:
    with os.scandir(place.directory) as entries:
        return [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in entries]
