"""The process that carries a running child's branch: `python -m` this, with a worktree, its git directory and so on.

Its keeper holds its stdin. If that closes with no word to stop, the keeper was killed, and it carries one last time.
"""

import contextlib
import os
import select
import sys
import time

from policies.errors import Failure
from supervisor.sandbox.private_git.carrying import Carrying
from supervisor.sandbox.private_git.places import STOP, GitPlaces

_LOOK_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 10


class _Stamps:
    """Tells whether either side may have changed, without running git."""

    def __init__(self, places: GitPlaces, branch: str) -> None:
        self._refs = f"{places.common}/refs"
        self._files = [f"{places.private}/{name}" for name in (f"refs/heads/{branch}", "packed-refs")]
        self._files += [f"{places.common}/{name}" for name in ("packed-refs", "reftable/tables.list")]
        self._files += [f"{own}/{name}" for own in (places.own, places.private_own) for name in ("HEAD", "index")]
        self._last: dict[str, object] = {}

    def have_moved(self) -> bool:
        if self._last and all(_stamp(path) == stamp for path, stamp in self._last.items()):
            return False
        # git moves a ref by renaming a file, which dates its directory.
        self._last = {path: _stamp(path) for path in (*self._files, *(top for top, _, _ in os.walk(self._refs)))}
        return True


def _stamp(path: str) -> object:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


def main(worktree: str, own: str, branch: str, state: str) -> None:
    carrying = Carrying(places := GitPlaces(worktree, own), branch, state, os.environ["PATH"])
    stamps, pause, due = _Stamps(places, branch), _LOOK_SECONDS, None
    while os.path.isdir(places.folder):
        if select.select([0], [], [], _LOOK_SECONDS)[0]:
            said = os.read(0, 4096)
            if STOP in said:
                return
            if not said:
                with contextlib.suppress(OSError, Failure), carrying:
                    carrying.carry_out(real := carrying.real_refs())
                    carrying.keep_the_rest(real)
                return
        if stamps.have_moved() or (due and time.monotonic() >= due):
            try:
                with carrying:
                    carrying.carry_out(real := carrying.real_refs())
                    carrying.carry_in(real)
                pause, due = _LOOK_SECONDS, None
            except (OSError, Failure):  # if it lasts, the keeper reports it at the end
                due, pause = time.monotonic() + pause, min(pause * 2, _LONGEST_PAUSE_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
