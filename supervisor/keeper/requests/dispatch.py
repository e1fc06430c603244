"""Dispatch a child for the seat. This process only decides and starts its runner; the rest is a confined call."""

import contextlib
import os
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from policies.errors import BadInput, Failure, cause_of
from policies.sandbox.reach import Reach
from policies.world import MAX_FILE_BYTES
from supervisor.base import channel
from supervisor.base.messages import DispatchRequest, Task, checked
from supervisor.base.safe_paths import read_plain_file
from supervisor.base.seat_state import SeatState
from supervisor.base.terminal import say
from supervisor.dispatch import calls, children, worktree_tasks
from supervisor.dispatch.child_files import private_folder
from supervisor.dispatch.child_plan import ChildPlan
from supervisor.dispatch.tmux import Tmux
from supervisor.dispatch.worktree_plan import Naming
from supervisor.keeper import confined_call
from supervisor.keeper.requests import as_parent, childs_environment
from supervisor.sandbox.bubblewrap.showing import show_read_only
from supervisor.storage.atomic import replace_entry
from supervisor.storage.recorder import Recorder
from supervisor.storage.state import name_for


def handle(seat: SeatState, asker: int, message: object, descriptors: list[int]) -> None:
    for stderr in descriptors[:1]:
        os.dup2(stderr, 2)
    channel.answer(asker, lambda: _serve(seat, checked(message, DispatchRequest)))


def world_of(seat: SeatState) -> Recorder:
    workspace = Path(as_parent(seat)["workspace"])
    return _LinklessRecorder(childs_environment(seat), workspace, confined_call.writable_by(seat))


def adopt(world: Recorder, seat: SeatState, child: ChildPlan) -> ChildPlan:
    """Check that the seat may use the child's worktree, and have the clean-up run in the seat's sandbox."""
    _require_new_or_own(world, seat, child.worktree.path)
    call = child.afterwards
    return replace(child, afterwards=confined_call.confined(seat, child.worktree.path, call)) if call else child


def _serve(seat: SeatState, request: DispatchRequest) -> object:
    parent, world, dry_run = as_parent(seat), world_of(seat), request["dry_run"]
    task = cast(Task, {name: value for name, value in request.items() if name in Task.__annotations__})
    task["role"] = task["role"] or seat["plan"]["record"]["role"] or ""
    try:
        with children.refusals_audited(world, task["role"] or None, dry_run=dry_run):
            if parent["terms"]["read_only"]:
                raise BadInput("this seat's workspace is read-only, so it cannot make a worktree; dispatch outside it")
            (planned,) = children.plan_children(world, [task], Naming(), parent=parent, dry_run=dry_run)
            planned = planned._replace(plan=adopt(world, seat, planned.plan))
            if dry_run:
                return children.report(planned.plan)
            tmux = Tmux(world, _path_outside(world, confined_call.writable_by(seat)))
            return children.dispatch(world, tmux, planned, request["prompt"], partial(_make_ready, seat))
    except OSError as error:
        raise Failure(cause_of(error)) from None


def _path_outside(world: Recorder, writable: list[Path]) -> str:
    """PATH for tmux, which is not confined. The user's may lead into the workspace, as `node_modules/.bin` does."""

    def is_safe(directory: Path) -> bool:
        places = (directory, directory.resolve(), (directory / "tmux").resolve())
        return directory.is_absolute() and not any(place.is_relative_to(top) for place in places for top in writable)

    return ":".join(each for each in (world.variable("PATH") or os.defpath).split(":") if is_safe(Path(each)))


def _make_ready(seat: SeatState, world: Recorder, child: ChildPlan, prompt: bytes) -> None:
    path = child.worktree.path
    call = worktree_tasks.call_to_prepare(child.worktree, child.prompt_file, prompt)
    status = calls.run(
        confined_call.confined(seat, path, call), {}, str(private_folder(world.state)), subprocess.DEVNULL
    )
    with contextlib.suppress(FileNotFoundError):
        replace_entry(*_ownership_note(world, seat, path), 0o600)
    if status:
        raise Failure(f"no child was started, as {path} could not be made ready; see above")
    _show_to_the_parent(seat, path)


def _show_to_the_parent(seat: SeatState, worktree: Path) -> None:
    """A later launch would show it read-only, and this seat has to read its child's work now."""
    spec, data = seat["plan"]["sandbox"], seat["plan"]["reach"]
    assert spec and data
    reach = Reach.from_data(data)
    is_absent = reach.around(worktree).access in ("home", "absent", "private")
    is_decided = any(path.is_relative_to(worktree) and rule.access != "read" for path, rule in reach.rules.items())
    if not spec["has_namespaces"] or not is_absent or is_decided:
        return
    # Hides are matched at a launch, so none would cover the copies of hidden files there.
    try:
        if as_parent(seat)["terms"]["hide"]:
            raise Failure("it hides files")
        show_read_only(os.open(f"/proc/{seat['pid']}/ns/mnt", os.O_RDONLY), str(worktree))
    except (Failure, OSError) as error:
        say(f"warning: this seat cannot read {worktree} ({cause_of(error)}); read the child's branch with git")


def _ownership_note(world: Recorder, seat: SeatState, worktree: Path) -> tuple[Path, bytes]:
    """Where we note which seat a worktree was made for, and what that says if it is this seat."""
    made = (worktree / ".git").lstat().st_mtime_ns
    return world.state / "dispatch" / f"made-{name_for(str(worktree))}", f"{seat['launch_id']} {made}".encode()


def _require_new_or_own(world: Recorder, seat: SeatState, worktree: Path) -> None:
    """Git's list of worktrees is the seat's to write, so it proves nothing."""
    if world.entries(worktree):
        with contextlib.suppress(OSError):
            place, expected = _ownership_note(world, seat, worktree)
            if place.read_bytes() == expected:
                return
        raise BadInput(f"{worktree} was not made for this seat; choose another name")


class _LinklessRecorder(Recorder):
    """Where the seat can write, it follows no link: that could lead to a file which is hidden from the seat."""

    def __init__(self, env: dict[str, str], cwd: Path, writable: list[Path]) -> None:
        super().__init__(env, cwd)
        self._seats = writable

    def read(self, path: Path, limit: int = MAX_FILE_BYTES) -> bytes | None:
        if not any(map(path.is_relative_to, self._seats)):
            return super().read(path, limit)
        if self.kind(path) == "absent":
            return None
        data = read_plain_file(str(path), limit)
        if data is None:
            raise BadInput(f"{path}: a seat's dispatch reads only a plain file here, through no link; replace it")
        return data
