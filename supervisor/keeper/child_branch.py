"""A keeper's work for a child that is kept to its branch."""

import os
import sys

from policies.errors import Failure, cause_of
from supervisor.base.environment import state_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from supervisor.base.seat_state import SeatState


class ChildBranch:
    """The carrying is done by a process of its own, since git can take long."""

    def __init__(self, seat: "SeatState") -> None:
        self._seat = seat
        reach = seat["plan"]["reach"]
        # The keepers of its MCP servers and of a seat nested in it have the same reach.
        is_childs = reach and reach["private_git"] and "branch" in seat["invocation"] and "serves" not in seat
        self._reach = reach if is_childs else None
        self._watch = 0
        self._pipe: int | None = None

    def keep_watch(self) -> None:
        """Start the watch, and start it again if it has ended."""
        if not (reach := self._reach) or self._tell(b"."):
            return
        from supervisor.base.users_programs import search_path_outside

        writable = [rule["path"] for rule in reach["rules"] if rule["access"] == "write"]
        env, private = self._seat["env"], reach["private_git"]
        words = [reach["workspace"], private["own"], private["branch"], state_of(env)]
        source, pipe = os.pipe()
        try:
            self._watch = os.posix_spawn(
                sys.executable,
                [sys.executable, "-I", "-m", "supervisor.sandbox.private_git.watch", *words],
                {"PATH": search_path_outside(env, writable)},
                file_actions=[(os.POSIX_SPAWN_DUP2, source, 0)],
                # It has work left if the keeper's whole group is killed. conda's Python lacks `setsid` here.
                setpgroup=0,
            )
            self._pipe = os.dup(pipe)
        finally:
            os.close(source)
            os.close(pipe)

    def _tell(self, word: bytes) -> bool:
        """Returns whether the watch is there."""
        if self._pipe is None:
            return False
        try:
            os.write(self._pipe, word)
        except BrokenPipeError:
            os.close(self._pipe)
            self._pipe = None
            self._await_watch()
        return self._pipe is not None

    def _await_watch(self) -> None:
        try:
            os.waitpid(self._watch, 0)
        except ChildProcessError:  # it was started by the keeper whose place this one has taken
            pass

    def finish(self, say: "Callable[[str], None]") -> None:
        if not (reach := self._reach):
            return
        from supervisor.sandbox.private_git.opening import carrying_for, close_private
        from supervisor.sandbox.private_git.places import STOP

        if self._tell(STOP):
            self._await_watch()
        spec, carrying = self._seat["plan"]["sandbox"], carrying_for(reach, self._seat["env"])
        if not (spec and os.path.isdir(carrying.places.folder) and os.path.isdir(reach["workspace"])):
            return
        branch = reach["private_git"]["branch"]
        try:
            kept = close_private(carrying, was_redirected=not spec["has_namespaces"])
        except (OSError, Failure) as error:
            say(
                f"not all of this child's commits have reached {branch} ({cause_of(error)}); see acompose worktree list"
            )
            raise
        if kept:
            say(f"this child has commits that are not on {branch}; see git log --glob={carrying.places.kept_refs}")
