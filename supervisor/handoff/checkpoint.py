"""The launch's checkpoint. A child takes it while the sandbox is set up, and stays outside the sandbox."""

import os

from policies.errors import Failure, cause_of
from supervisor.base import terminal
from supervisor.base.cpython import signal
from supervisor.base.system import decode, encode, reap, write_all
from supervisor.checkpoints import history

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.plans import CheckpointPlan

_AGAIN, _LAUNCHED = b"a", b"l"
# A scan keeps to a shorter limit by itself. This one is for a file system or an ignore pattern that never answers.
_PATIENCE_SECONDS = 120


class LaunchCheckpoint:
    """A failure to start is raised by `wait`, where it is the step's."""

    def __init__(self, plan: "CheckpointPlan", launch_id: str) -> None:
        self._plan, self._launch_id = plan, launch_id
        self._child = 0
        self._failure: OSError | None = None
        self.held: list[int] = []
        """For the keeper to hold while the seat runs."""
        try:
            self.held.append(history.begin(plan, launch_id, os.getpid()))
            (orders, self._order), (self._reports, report) = os.pipe(), os.pipe()
            self._child = os.fork()
        except OSError as error:
            self._failure = error
            return
        if self._child == 0:
            try:
                os.close(self._order)
                self._work(orders, report)
            finally:
                os._exit(0)
        os.close(orders)
        os.close(report)

    def _work(self, orders: int, report: int) -> None:
        from supervisor.checkpoints.taking import take, words_for

        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        order = _AGAIN
        while order == _AGAIN:
            signal.alarm(_PATIENCE_SECONDS)
            try:
                lines = ["", *words_for(take(self._plan, self._launch_id, "launch"), self._plan["workspace"])]
            except Exception as error:
                lines = [cause_of(error)]
            signal.alarm(0)
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C at the pause must leave this process to tidy up
            try:
                write_all(report, encode("\n".join(map(terminal.printable, lines))) + b"\0")
            except BrokenPipeError:
                break
            order = os.read(orders, 1)
        if order != _LAUNCHED:
            os.unlink(history.history_path(self._plan["store"], self._launch_id))

    def wait(self) -> list[str]:
        """Returns what the user should know of it."""
        if self._failure:
            raise self._failure
        said = b""
        while not said.endswith(b"\0"):
            if not (more := os.read(self._reports, 4096)):
                raise Failure(f"it was killed, or took more than {_PATIENCE_SECONDS} seconds")
            said += more
        failure, *lines = decode(said[:-1]).split("\n")
        if failure:
            raise Failure(failure)
        return lines

    def again(self) -> None:
        os.write(self._order, _AGAIN)
        self.wait()

    def release(self) -> None:
        try:
            if self._child:
                os.write(self._order, _LAUNCHED)
        except BrokenPipeError:
            pass

    def reap(self) -> None:
        if self._child:
            reap(self._child)
