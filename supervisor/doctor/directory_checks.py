"""`doctor`'s checks of the directories that a launch writes in. None writes there."""

import os
import shlex
import sys
import time
from collections.abc import Iterator
from importlib.util import cache_from_source
from pathlib import Path

from policies.errors import Failure
from policies.world import World, abbreviate
from supervisor.base.installation import PACKAGES
from supervisor.doctor.finding import Finding


def _require_writable(directory: Path) -> None:
    """Fail unless the directory can be written, or can be made."""
    nearest = next(each for each in (directory, *directory.parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise Failure(f"{nearest} is not a directory; move it out of the way")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise Failure(f"{nearest} is not writable; make it yours, with mode 700")


def state_directory(world: World) -> Iterator[Finding]:
    _require_writable(world.state)
    yield Finding("ok", abbreviate(world, world.state))


def audit_log(world: World) -> Iterator[Finding]:
    directory = world.state / "audit"
    _require_writable(directory)
    today = directory / time.strftime("%Y-%m-%d.jsonl", time.gmtime())
    if os.path.lexists(today) and (today.is_symlink() or not today.is_file() or not os.access(today, os.W_OK)):
        raise Failure(f"{today} is not a plain file that you can write; move it out of the way")
    yield Finding("ok", f"{abbreviate(world, directory)} is writable")


def bytecode(world: World) -> Iterator[Finding]:
    """Warn if bytecode cannot be cached. Compiling at every start costs more than the whole launch."""
    for source in (source for root in PACKAGES for source in root.rglob("*.py")):
        cached = Path(cache_from_source(str(source)))
        if not cached.exists() or cached.stat().st_mtime < source.stat().st_mtime:
            try:
                _require_writable(cached.parent)
            except Failure:
                compile_all = shlex.join([sys.executable, "-m", "compileall", "-q", *map(str, PACKAGES)])
                detail = f"cannot be cached in {cached.parent}, so every launch is slow"
                yield Finding("warn", detail, f"as the owner of that directory: {compile_all}")
                return
    yield Finding("ok", "cached, or cached on first use")
