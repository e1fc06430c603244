"""Copying and linking untracked files into a worktree. Nothing is overwritten, and no link is followed out."""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from policies.dispatch.worktrees import Patterns
from policies.formats.documents import read_text
from supervisor.base.terminal import say
from supervisor.dispatch.claims import in_turn
from supervisor.dispatch.git import git, status
from supervisor.dispatch.worktree_plan import WorktreePlan
from supervisor.storage.atomic import stage_name, write_file
from supervisor.storage.recorder import Recorder


def seed(world: Recorder, plan: WorktreePlan) -> dict[str, str]:
    """Fill the worktree, and return the fingerprint of each path that was put there."""
    placed = [path for path in plan.links if _link(world, plan, path)]
    placed += [path for path in _wanted(world, plan) if _copy(plan, path)]
    return {path: fingerprint(plan.path / path) for path in placed}


def fingerprint(path: Path) -> str:
    """Empty if there is neither a file nor a link."""
    if path.is_symlink():
        return f"link:{os.readlink(path)}"
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _wanted(world: Recorder, plan: WorktreePlan) -> Iterator[str]:
    source = plan.repository.source
    listed = read_text(world, source / ".worktreeinclude", 1 << 16)
    if not listed and not plan.include:
        return
    configured, excluded = Patterns(plan.include, braces=True), Patterns(plan.exclude, braces=True)
    either = (configured, Patterns((listed or "").split("\n")))

    def beneath(path: str, wanted: tuple[Patterns, ...]) -> Iterator[str]:
        if path.rstrip("/") in plan.links or excluded.match(path):
            return
        if not path.endswith("/"):
            yield from [path] if any(patterns.match(path) for patterns in wanted) else []
        elif any(patterns.lead_through(path) for patterns in wanted):
            with os.scandir(source / path) as entries:
                names = [entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in entries]
            for name in names:
                yield from beneath(path + name, wanted) if name.rstrip("/") != ".git" else ()

    # `matching` reports an ignored directory without entering it.
    unlinked = [f":(exclude,literal){path}" for path in plan.links]
    for state, path in status(world, source, "--ignored=matching", "--", ".", *unlinked):
        wanted = {"!!": either, "??": (configured,)}.get(state, ())
        yield from beneath(path, tuple(each for each in wanted if not path.endswith("/") or each.name(path)))


def _make_room(plan: WorktreePlan, path: str) -> bool:
    """Make the directories above `path`, with the modes that they have in the source. False if its place is taken."""
    for parent in reversed(Path(path).parents[:-1]):
        target = plan.path / parent
        if not os.path.lexists(target):
            target.mkdir(0o700)
            target.chmod(stat.S_IMODE((plan.repository.source / parent).stat().st_mode) | stat.S_IRWXU)
        elif target.is_symlink() or not target.is_dir():
            say(f"warning: {path} was left out: {parent} is not a directory in the worktree")
            return False
    return not os.path.lexists(plan.path / path)


def _stays_inside(plan: WorktreePlan, path: str) -> bool:
    source = plan.repository.source
    inside = Path(os.path.realpath(source / path)).is_relative_to(source)
    if not inside:
        say(f"warning: {path} was left out: it is a link that leaves the checkout")
    return inside


def _copy(plan: WorktreePlan, path: str) -> bool:
    source, target = plan.repository.source / path, plan.path / path
    mode = source.lstat().st_mode
    if stat.S_ISLNK(mode):
        if not (_stays_inside(plan, path) and _make_room(plan, path)):
            return False
        # Relative, so that it leads to the worktree's own copy.
        target.symlink_to(os.path.relpath(os.path.realpath(source), source.parent))
        return True
    if stat.S_ISREG(mode) and not os.access(source, os.R_OK):
        say(f"warning: {path} was left out: it is hidden, or not yours to read")
        return False
    if not (stat.S_ISREG(mode) and _make_room(plan, path)):
        return False
    staged = target.with_name(stage_name())
    try:
        with (
            open(os.open(source, os.O_RDONLY | os.O_NOFOLLOW), "rb") as original,
            open(os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as copy,
        ):
            shutil.copyfileobj(original, copy)
            os.fchmod(copy.fileno(), mode & 0o777)
        staged.rename(target)
    finally:
        staged.unlink(missing_ok=True)
    return True


def _link(world: Recorder, plan: WorktreePlan, path: str) -> bool:
    source = plan.repository.source / path
    if not (source.exists() and _stays_inside(plan, path) and _make_room(plan, path)):
        return False
    # The usual `node_modules/` ignores only a directory, so `git add -A` would commit the link.
    if git(world, plan.path, "check-ignore", "--", f"./{path}", may_say_no=True) is None:
        exclude = plan.repository.common / "info/exclude"
        line = os.fsencode("/" + re.sub(r"([\\*?\[ ])", r"\\\1", path))
        with in_turn(plan.repository.lock_directory):
            lines = (world.read(exclude) or b"").splitlines()
            if line not in lines:
                write_file(exclude, b"\n".join([*lines, line, b""]))
    (plan.path / path).symlink_to(source)
    return True
