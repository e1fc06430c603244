"""The keeper's idle loop: it waits, keeps the seat's protections, and cleans up when the seat ends."""

import gc
import os
import select
import time

from policies.errors import Failure, cause_of
from supervisor.base import channel, plans
from supervisor.base.cpython import signal, socket
from supervisor.base.system import reap
from supervisor.keeper.after_exit import AfterExit
from supervisor.keeper.attended import is_attended
from supervisor.keeper.checkpoints import PeriodicCheckpoints
from supervisor.keeper.child_branch import ChildBranch
from supervisor.keeper.faults import attempt
from supervisor.keeper.live_reach import LiveReach
from supervisor.keeper.logins import LoginWatch
from supervisor.keeper.places import Places
from supervisor.keeper.record import KeptRecord
from supervisor.keeper.service_process import ServiceProcess
from supervisor.keeper.signals import StopSignals, hang_up_when_abandoned
from supervisor.keeper.status import Status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from supervisor.base.seat_state import SeatState
    from supervisor.keeper.git_watch import GitWatch
    from supervisor.keeper.limits.watch import LimitWatch
    from supervisor.keeper.restoration import Restorer
    from supervisor.keeper.seat_process import SeatProcess

# How soon to try again what failed, and how often to look at what cannot be waited for.
_RETRY_SECONDS = 0.1
_ROUND_SECONDS = 1
_LIMITS_SECONDS = 0.5
_FAILURES_BEFORE_A_WARNING = 10


class Keeper:
    def __init__(
        self, seat: "SeatState", hand_off: int, process: "SeatProcess", terminal: int, places: Places | None
    ) -> None:
        self.seat = seat
        self.hand_off = hand_off
        self.process = process
        self.places = places or Places(seat["plan"])
        self.status = Status(seat, terminal)
        self.record = KeptRecord(seat)
        self.signals = StopSignals()
        self.live = LiveReach(seat)
        self.service = ServiceProcess(seat, self.live.places)
        self.checkpoints = PeriodicCheckpoints(seat)
        self.logins = LoginWatch(seat)
        self.branch = ChildBranch(seat)
        self.entered = self.launched = self.published = False
        self.restorer: Restorer | None = None
        self.git: GitWatch | None = None
        self.limits: LimitWatch | None = None
        self.over_limit: str | None = None
        self.standby_pid = self.standby_socket = 0
        self.handlers: dict[int, Callable[[], None]] = {hand_off: self.hear}
        self.resting: set[int] = set()
        """Descriptors whose handlers have failed. They are left alone until the next round."""
        self.next_round: float | None = None
        self.failed_restorations = 0
        self.restoration_trouble: str | None = None

    def keep(self) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self.signals.catch()
        gc.freeze()  # collecting what the hand-off left would only copy its pages
        gc.enable()
        if attempt(self.seat, "keep", lambda: self._finish(self._serve())):
            self._finish("its keeper failed")

    def _serve(self) -> str | None:
        """Returns when the seat has ended, or with the reason why it must."""
        while True:
            ready = self._wait()
            if self.hand_off in ready:  # first, so that a seat which ends at once is known to have been launched
                self.hear()
                if not (self.handlers or self.launched or self.entered):
                    return None  # the launch was given up
                self._round_within(0)
                continue
            if self.process.has_ended():
                return None
            if self.record.terminal in ready:
                self.record.note_hang_up()
            if self.signals.descriptor in ready:
                return f"its keeper received {self.signals.received()}"
            if former := self.places.moved():
                return f"{former} was moved, and its protections cannot follow"
            if self.next_round is not None and time.monotonic() >= self.next_round:
                self._do_round()
            else:
                self._handle(ready)
            if self.over_limit:
                return self.over_limit
            if self.service.has_news:
                self._round_within(0)
            self.status.update(self.restoration_trouble or self.service.trouble, self.service.ready_pid)
            if self.restorer and self.restorer.came_back:
                return f"{self.restorer.came_back}, which redirects git, was made a second time"

    def _wait(self) -> list[int]:
        must_retry = self.restorer and (self.restorer.must_poll or self.restorer.behind)
        if self.process.descriptor is None or (must_retry and not self.restoration_trouble):
            self._round_within(_RETRY_SECONDS)
        elif self.seat["plan"]["sandbox"]:  # nothing portable tells of a moved workspace
            self._round_within(_ROUND_SECONDS)
        waiting = select.poll()
        for descriptor in (self.process.descriptor, self.signals.descriptor, *self._all_handlers()):
            if descriptor is not None and descriptor not in self.resting:
                waiting.register(descriptor, select.POLLIN)
        if self.record.terminal != -1:
            waiting.register(self.record.terminal, 0)  # a hang-up is always reported
        patience = None if self.next_round is None else max(0, self.next_round - time.monotonic()) * 1000
        return [descriptor for descriptor, _ in waiting.poll(patience)]

    def _all_handlers(self) -> "dict[int, Callable[[], None]]":
        restoring = self.restorer.handlers() if self.restorer else {}
        return self.handlers | restoring | self.service.handlers() | self.logins.handlers()

    def _handle(self, ready: list[int]) -> None:
        for descriptor in ready:
            handler = self._all_handlers().get(descriptor)  # an earlier one may change these
            if handler and attempt(self.seat, handler.__qualname__, handler):
                self.resting.add(descriptor)
                self._round_within(_RETRY_SECONDS)

    def _round_within(self, seconds: float) -> None:
        due = time.monotonic() + seconds
        self.next_round = due if self.next_round is None else min(due, self.next_round)

    def _do_round(self) -> None:
        """Do whatever is due, and whatever failed last time."""
        self.next_round = None
        self.resting.clear()
        if self.launched and not self.published:
            self.published = True
            self.service.terminal = self.status.terminal
            attempt(self.seat, "open the control socket", self.service.open_control)
            attempt(self.seat, "open the pipe for requests", self.live.open_pipe)
            if self.service.gateway:  # the harness is about to ask for its servers
                attempt(self.seat, "start the service", self.service.start)
            attempt(self.seat, "publish the status", self.status.publish)
            attempt(self.seat, "pull and report", self._start_team_upkeep)
            attempt(self.seat, "begin the record", self.record.begin)
            self.record.watch_terminal(self.status.terminal)
            if self.restorer:
                attempt(self.seat, "arrange the hang-up", lambda: hang_up_when_abandoned(self.process.pid))
        if self.service.has_news:
            self.service.has_news = False
            attempt(self.seat, "follow the grants", lambda: self.live.follow(self.restorer))
        is_wanted = self.live.needs_service or is_attended(self.seat, self.status.terminal)
        if self.published and is_wanted and not self.service.trouble:
            attempt(self.seat, "start the service", self.service.start)
        if self.restorer:
            self._restore(self.restorer)
        if self.launched and self.seat["plan"]["checkpoints"]:
            attempt(self.seat, "start a checkpoint", self.checkpoints.start_if_due)
            self._round_within(self.checkpoints.seconds_left())
        if self.launched:
            attempt(self.seat, "carry the logins", self.logins.each_round)
            attempt(self.seat, "carry the branch", self.branch.keep_watch)
        if self.launched and self.seat["plan"]["limits"].keys() - {"children"}:
            self._round_within(_LIMITS_SECONDS)
            attempt(self.seat, "hold the limits", self._hold_limits)
        if self.record.watch:
            attempt(self.seat, "follow the activity", self.record.watch.each_round)
            self._round_within(_ROUND_SECONDS)
        if self.launched and not self.standby_pid and attempt(self.seat, "start the standby", self._start_standby):
            self._round_within(_ROUND_SECONDS)

    def _hold_limits(self) -> None:
        if not self.limits:
            plans.load_libraries_path()
            from supervisor.keeper.limits.watch import LimitWatch

            self.limits = LimitWatch(self.seat, self.live.places["namespace"], self.record)
        self.over_limit = self.limits.excess()

    def _start_team_upkeep(self) -> None:
        if self.seat["plan"]["team"] and self.launched and "serves" not in self.seat:
            from supervisor.base.team_upkeep import start_upkeep

            start_upkeep(self.seat["plan"], self.seat["env"])

    def _restore(self, restorer: "Restorer") -> None:
        error = attempt(self.seat, "restore", restorer.restore) if restorer.behind or restorer.must_poll else None
        self.failed_restorations = self.failed_restorations + 1 if error else 0
        self.restoration_trouble = None
        if error and self.failed_restorations >= _FAILURES_BEFORE_A_WARNING:
            remedy = "check the limit on processes (ulimit -u)" if isinstance(error, BlockingIOError) else ""
            self.restoration_trouble = f"cannot restore protections, and keeps trying; {remedy or cause_of(error)}"

    def _start_standby(self) -> None:
        """Fork a copy that sleeps until this process is gone, and then returns from here as the keeper."""
        ours, theirs = socket.socketpair()  # each end becomes readable when the other's process has gone
        try:
            if child := os.fork():
                self.standby_pid, self.standby_socket = child, ours.detach()
                self.handlers[self.standby_socket] = self._drop_standby
                return
            ours.close()
            self.service.let_go()
            if self.record.watch:
                self.record.watch.let_go()
            theirs.recv(1)
        finally:
            ours.close()
            theirs.close()
        self.process.watch()
        self.service.has_news = True
        if self.restorer:
            self.restorer.behind = True
        if self.git:
            self.git.suspect_everything()
        self._round_within(0)

    def _drop_standby(self) -> None:
        if child := self.standby_pid:
            self.standby_pid = 0
            os.kill(child, signal.SIGKILL)  # before its socket closes, or it would take over
            reap(child)
            del self.handlers[self.standby_socket]
            os.close(self.standby_socket)
            self._round_within(_RETRY_SECONDS)

    def hear(self) -> None:
        descriptors: list[int] = []
        try:
            is_socket = self.seat["plan"]["sandbox"] or plans.gateway_of(self.seat["plan"])
            accepted = descriptors if is_socket else None  # a pipe carries none
            self.obey(channel.receive(self.hand_off, accepted, channel.MAX_SEAT_BYTES), descriptors)
        except (EOFError, OSError, Failure):
            del self.handlers[self.hand_off]

    def obey(self, message: "Any", descriptors: list[int]) -> None:
        match message["kind"]:
            case "entered" if not self.entered:
                self._take_sandbox(*descriptors)
            case "tokens":
                self.seat["token_access"] = {
                    "authority": message["authority"],
                    "port": message["port"],
                    "password": message["password"],
                }
                self.service.ports += descriptors
            case "listening":
                self.service.seat_socket = descriptors[0]
            case "serving":
                self.service.gateway = descriptors[0], message["key"]
            case "launched":
                self.launched = True
            case "confirm":
                channel.answer(self.hand_off, lambda: None)
            case "replan":
                channel.answer(self.hand_off, lambda: self._replan(message["failed"]))
            case "plan-failed":  # the machine has changed under the stored plan, so the next launch must plan afresh
                os.chdir(self.seat["cwd"])
                os.unlink(f"{plans.folder_for(self.seat['invocation'], self.seat['env'])}/{plans.INDEX}")

    def _take_sandbox(self, directory: int, *others: int) -> None:
        self.entered = True
        ports, spec = list(others), self.seat["plan"]["sandbox"]
        namespace = ports.pop(0) if spec and spec["has_namespaces"] else None
        self.service.ports += ports
        # Only a top seat has a token. A nested one could send any directory as its own.
        self.live.places.update({"namespace": namespace, "directory": directory if self.seat["token"] else None})
        if (reach := self.seat["plan"]["reach"]) and reach["git"]:
            from supervisor.keeper.git_watch import GitWatch

            self.git = GitWatch(self.seat)
        if namespace is not None:
            from supervisor.keeper.restoration import Restorer

            self.restorer = Restorer(self.seat, namespace, self.git)
            self.restorer.start()

    def _replan(self, failed: dict[str, str]) -> object:
        from supervisor.planner.process import fresh_plan

        seat = self.seat
        os.chdir(seat["cwd"])
        self.signals.release()
        try:
            return fresh_plan(seat["invocation"], seat["args"], seat["env"], seat["launch_id"], failed)
        except SystemExit:
            raise Failure("planning failed; launch again") from None
        finally:
            self.signals.catch()
            os.chdir("/")

    def _finish(self, cause: str | None) -> None:
        """Clean up, first ending the seat if there is a cause. A step that fails does not stop the next."""
        if self.launched:
            attempt(self.seat, "begin the record", self.record.begin)
        if self.limits and (excess := self.over_limit or (not cause and self.limits.kernels_verdict())):
            self._stop_over_limit(self.limits, cause := excess)
        elif cause:
            attempt(self.seat, "record the cause", lambda: self.record.mark("stopped", cause))
            self.status.say(f"ending this seat: {cause}; launch it again")
            attempt(self.seat, "end the seat", self.process.end)
            # A full-screen harness clears the first message as it ends.
            self.status.say_after_end(f"the seat was ended; see acompose audit show {self.seat['launch_id']}")
        after_exit = AfterExit(self.seat, self.process, self.places, self.restorer, self.git, cause, self.status)
        steps = after_exit.steps(self.launched, self.record)
        if guard := self.restorer.guard_git_for if self.restorer else None:
            attempt(self.seat, "check the seat's last changes to git", lambda: guard(0))
        attempt(self.seat, "end the standby", self._drop_standby)
        attempt(self.seat, "record the end", lambda: self.record.end(self.process.wait_status(patient=False)))
        attempt(self.seat, "stop the servers", lambda: self.service.stop(guard))
        attempt(self.seat, "end the periodic checkpoint", self.checkpoints.stop)
        attempt(self.seat, "read the grants", lambda: self.live.follow(None))
        steps["branch"] = lambda: self.branch.finish(self.status.say_after_end)
        steps["team-upkeep"] = self._start_team_upkeep
        steps["live-grants"] = self.live.remove_places
        self.status.withdraw()
        for name in self.seat["plan"]["after_exit"]:
            if step := steps[name]:
                attempt(self.seat, name, step)
        if group := self.seat.get("cgroup"):
            from supervisor.keeper.limits import cgroup

            cgroup.remove(group)
        attempt(self.seat, "settle the record", self.record.let_go)

    def _stop_over_limit(self, limits: "LimitWatch", cause: str) -> None:
        attempt(self.seat, "record the cause", lambda: self.record.mark("over-limit", cause))
        attempt(self.seat, "end the seat", lambda: limits.stop_seat(self.process))
        self.status.say_after_end(f"this seat was stopped: {cause}. Its work is kept; {limits.way_to_resume()}")
