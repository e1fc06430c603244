"""Which directories' files all have the dates that they had. This is most of a launch's checkpoint."""

import os

from supervisor.base.proof import pack_stamps, stamp_of
from supervisor.base.system import reap, write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.checkpoints.directory import Seen

# Fewer are checked sooner than a process is forked.
_FILES_A_PROCESS = 3000
_MAX_PROCESSES = 8


def untouched(seen: "dict[str, Seen]", paths: list[str]) -> set[str]:
    """Those among `paths`. A large workspace is shared out among the processors, as git does."""
    files = sum(seen[path]["size"][0] for path in paths)
    count = max(1, min(files // _FILES_A_PROCESS, os.cpu_count() or 1, _MAX_PROCESSES))
    own, *others = (paths[start::count] for start in range(count))
    children = []
    for share in others:
        answers, answer = os.pipe()
        try:
            if not (child := os.fork()):
                try:
                    write_all(answer, _verdicts(seen, share))
                finally:
                    os._exit(0)
            children.append((child, answers, share))
        except BlockingIOError:  # the limit on processes
            os.close(answers)
            own += share
        os.close(answer)
    found = list(zip(own, _verdicts(seen, own), strict=True))
    for child, answers, share in children:
        with open(answers, "rb") as pipe:
            found += zip(share, pipe.read(), strict=False)
        reap(child)
    return {path for path, holds in found if holds}


def _verdicts(seen: "dict[str, Seen]", paths: list[str]) -> bytes:
    here = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
    try:
        return bytes([_holds(path, seen[path]) for path in paths])
    finally:
        os.fchdir(here)
        os.close(here)


def _holds(path: str, known: "Seen") -> bool:
    """With names as paths the loop runs in C. Following a link here is safe: other files have other stamps."""
    try:
        os.chdir(path)
        names = known["files"].split("\0") if known["files"] else []
        return pack_stamps(list(map(stamp_of, map(os.lstat, names)))) == known["stamps"]
    except OSError:
        return False
