"""A keeper's life: wait, serve, and clean up when the seat ends."""

import gc
import marshal
import os
import select
import time

from policies.errors import Failure, cause_of
from supervisor.base import channel, environment, plans
from supervisor.base.cpython import signal
from supervisor.base.system import reap
from supervisor.keeper import after_exit, placeholders, standby
from supervisor.keeper.places import Places
from supervisor.keeper.seat_process import SeatProcess
from supervisor.keeper.startup import close_all_but
from supervisor.keeper.status import Status
from supervisor.keeper.stop_signals import StopSignals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from supervisor.base.seat_state import SeatState
    from supervisor.keeper.restoration import Restorer

# A seat that has ended by then needs nothing set up.
_SETTLE_SECONDS = 0.002
# How soon to try again what failed, and how often to look at what cannot be waited for.
_RETRY_SECONDS = 0.1
_ROUND_SECONDS = 1
_FAILURES_BEFORE_A_WARNING = 10
_MAX_CHILDREN = 32


def keep(seat: "SeatState", line: int, process: tuple[int, bool], terminal: int, places: Places | None) -> "NoReturn":
    _live_apart(seat, lambda: Keeper(seat, line, process, terminal, places).keep())


def _live_apart(seat: "SeatState", run: "Callable[[], None]") -> "NoReturn":
    """The whole life of a forked process."""
    try:
        _attempt(seat, run)
    finally:
        os._exit(0)


def _attempt(seat: "SeatState", run: "Callable[[], None]") -> bool:
    """Whether `run` got to its end. There is no stderr, so a bug's traceback goes to a file."""
    try:
        run()
        return True
    except (OSError, EOFError, MemoryError):
        pass  # the other side has gone, or the machine is short of something
    except Exception:
        try:
            import traceback

            with open(f"{environment.state_of(seat['env'])}/keeper-error.txt", "w") as report:
                traceback.print_exc(file=report)
        except OSError:
            pass
    return False


def answer(line: int, work: "Callable[[], object]") -> None:
    """Reply as `KeeperClient.ask` expects."""
    try:
        reply = marshal.dumps((None, work()))  # type: ignore[arg-type]
    except Failure as failure:
        reply = marshal.dumps(((cause_of(failure), failure.exit_status), None))
    except OSError as error:
        reply = marshal.dumps(((f"the keeper could not do that: {error.strerror}; try again", 1), None))
    channel.send_bytes(line, reply)


class Keeper:
    def __init__(
        self, seat: "SeatState", line: int, process: tuple[int, bool], terminal: int, places: Places | None
    ) -> None:
        self.seat = seat
        self.line = line
        self.process = SeatProcess(seat["pid"], *process)
        self.places = places or Places(seat["plan"])
        self.status = Status(channel.status_path(environment.state_of(seat["env"]), seat["launch_id"]), terminal)
        self.signals = StopSignals()
        self.launched = self.on_duty = self.published = False
        self.directory: int | None = None
        self.namespace: int | None = None
        self.listeners: list[int] = []
        self.restorer: Restorer | None = None
        self.children: set[int] = set()
        # Each is a child's PID and our end of its line.
        self.proxy: tuple[int, int] | None = None
        self.standby: tuple[int, int] | None = None
        self.handlers: dict[int, Callable[[], None]] = {line: self.hear}
        self.resting: set[int] = set()
        """Descriptors whose handlers have failed. They are left alone until the next round."""
        self.next_round: float | None = None
        self.failed_restorations = 0

    def keep(self) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self.signals.catch()
        gc.freeze()  # collecting what the hand-off left would only copy its pages
        gc.enable()
        cause: str | None = "its keeper failed"
        try:
            cause = self._serve()
        finally:
            self.finish(cause)

    def _serve(self) -> str | None:
        """Returns when the seat has ended, or with the reason why it must."""
        while True:
            ready = self._wait()
            if self.line in ready:  # the hand-off's last words come before the seat's end
                self.hear()
                if not self.handlers and not self.launched and self.directory is None:
                    return None  # it was started for a plan that turned out stale
                self._round_within(_SETTLE_SECONDS)
                continue
            if self.process.has_ended():
                return None
            if self.signals.descriptor in ready:
                return f"its keeper received {self.signals.received()}"
            if former := self.places.moved():
                return f"{former} was moved, and its protections cannot follow"
            for descriptor in ready:
                if descriptor in self.handlers and not _attempt(self.seat, self.handlers[descriptor]):
                    self.resting.add(descriptor)
                    self._round_within(_RETRY_SECONDS)
            if self.next_round is not None and time.monotonic() >= self.next_round:
                self._do_round()
            if self.restorer and self.restorer.came_back:
                return f"{self.restorer.came_back}, which redirects git, was made a second time"

    def _wait(self) -> list[int]:
        if self.process.descriptor is None or (self.restorer and (self.restorer.must_poll or self.restorer.behind)):
            self._round_within(_RETRY_SECONDS)
        elif self.seat["plan"]["sandbox"]:  # nothing portable tells of a moved workspace
            self._round_within(_ROUND_SECONDS)
        waiting = select.poll()
        for descriptor in (self.process.descriptor, self.signals.descriptor, *self.handlers):
            if descriptor is not None and descriptor not in self.resting:
                waiting.register(descriptor, select.POLLIN)
        patience = None if self.next_round is None else max(0, self.next_round - time.monotonic()) * 1000
        return [descriptor for descriptor, _ in waiting.poll(patience)]

    def _round_within(self, seconds: float) -> None:
        due = time.monotonic() + seconds
        self.next_round = due if self.next_round is None else min(due, self.next_round)

    def _do_round(self) -> None:
        """Do whatever is due, and whatever failed last time."""
        self.next_round = None
        self.resting.clear()
        if self.directory is not None and not self.on_duty:
            self.on_duty = True
            _attempt(self.seat, self.take_up_duties)
        if self.launched and not self.published:
            self.published = True
            self.status.publish()
            if self.restorer:
                _attempt(self.seat, lambda: standby.hang_up_when_abandoned(self.process.pid))
        if self.restorer and (self.restorer.behind or self.restorer.must_poll):
            restored = _attempt(self.seat, self.restorer.restore)
            self.failed_restorations = 0 if restored else self.failed_restorations + 1
        if self.restorer and not self.restorer.behind:
            self.status.report("")
        elif self.failed_restorations >= _FAILURES_BEFORE_A_WARNING:
            self.status.report("cannot restore protections, and keeps trying; check the limit on processes (ulimit -u)")
        if self.launched and not self.standby and not _attempt(self.seat, self.start_standby):
            self._round_within(_ROUND_SECONDS)

    def start_standby(self) -> None:
        """Fork a copy that sleeps until this process is gone, and then returns from here as the keeper."""
        child, line = standby.fork_with_line()
        if child:
            self.standby = child, line
            self.handlers[line] = self.drop_standby
            return
        self.children.clear()
        self.forget_proxy()
        os.read(line, 1)
        os.close(line)
        self.process.watch()
        self.status.write("")  # the last keeper's trouble may not be ours
        if self.restorer:
            self.restorer.behind = True
        self._round_within(0)

    def drop_standby(self) -> None:
        if self.standby:
            (child, line), self.standby = self.standby, None
            os.kill(child, signal.SIGKILL)  # before its line closes, or it would take over
            reap(child)
            del self.handlers[line]
            os.close(line)
            self._round_within(_RETRY_SECONDS)

    def hear(self) -> None:
        descriptors: list[int] = []
        try:
            word, *fields = channel.receive(self.line, descriptors if self.seat["plan"]["sandbox"] else None)
            self.obey(word, fields, descriptors)
        except (EOFError, OSError, ValueError):
            del self.handlers[self.line]

    def obey(self, word: str, fields: list[str], descriptors: list[int]) -> None:
        if word == "launched":
            self.launched = True
        elif word == "entered" and self.directory is None:
            self.directory, *rest = descriptors
            self.namespace, self.listeners = (rest[0], rest[1:]) if rest else (None, [])
            if self.namespace is not None:
                from supervisor.keeper.restoration import Restorer

                self.restorer = Restorer(self.seat, self.namespace, self.own_directory())
        elif word == "replan":
            answer(self.line, lambda: self.replan(dict(zip(fields[::2], fields[1::2], strict=True))))
        elif word == "forget" and self.seat["token"]:
            os.unlink(f"{fields[0]}/{plans.INDEX}")

    def own_directory(self) -> int | None:
        """A nested seat could send any directory as its own, and only a top seat has a token."""
        return self.directory if self.seat["token"] else None

    def replan(self, failed: dict[str, str]) -> object:
        os.chdir(self.seat["cwd"])
        self.signals.release()
        try:
            from supervisor.planner.process import fresh_plan

            seat = self.seat
            return fresh_plan(seat["invocation"], seat["args"], seat["env"], seat["launch_id"], failed)
        except SystemExit:
            raise Failure("planning failed; launch again") from None
        finally:
            self.signals.catch()
            os.chdir("/")

    def take_up_duties(self) -> None:
        if self.restorer:
            self.handlers.update(self.restorer.start())
        self.handlers.update(dict.fromkeys(self.listeners, self.start_proxy))
        if (directory := self.own_directory()) is not None:
            from supervisor.base.cpython import socket

            requests = socket.socket(socket.AF_UNIX)
            os.fchdir(directory)  # a socket's whole path may be too long, and may exist only inside the seat
            try:
                requests.bind("keeper")
                requests.listen(_MAX_CHILDREN)
                self.handlers[requests.fileno()] = lambda: self.take_request(requests._accept()[0])  # type: ignore[attr-defined]
            except OSError:
                pass  # the seat has put something in the way, which costs only itself
            finally:
                os.chdir("/")

    def start_proxy(self) -> None:
        """The proxy lives only as long as our end of its line, so a dead keeper leaves the network closed."""

        def run(kept: list[int]) -> None:
            from supervisor.keeper.proxy import serve

            serve(self.seat, kept[0], kept[1:])

        child, line = standby.fork_with_line()
        if child == 0:
            self.live_as_child([line, *self.listeners], run)
        self.proxy = child, line
        self.handlers[line] = self.bury_proxy
        for listener in self.listeners:
            del self.handlers[listener]

    def bury_proxy(self) -> None:
        from supervisor.base.cpython import socket

        assert self.proxy
        child = self.proxy[0]
        self.forget_proxy()
        if reap(child) == 0:
            # It was not killed but failed. A connection left waiting would start it again and again.
            for listener in self.listeners:
                listening = socket.socket(fileno=os.dup(listener))
                listening.setblocking(False)
                try:
                    os.close(listening._accept()[0])  # type: ignore[attr-defined]
                except BlockingIOError:
                    continue
                finally:
                    listening.close()

    def forget_proxy(self) -> None:
        """The next connection starts a new one."""
        if self.proxy:
            (_, line), self.proxy = self.proxy, None
            del self.handlers[line]
            os.close(line)
            self.handlers.update(dict.fromkeys(self.listeners, self.start_proxy))

    def take_request(self, connection: int) -> None:
        def run(kept: list[int]) -> None:
            from supervisor.keeper.requests import serve

            serve(self.seat, kept[0])

        try:
            self.children = {child for child in self.children if os.waitpid(child, os.WNOHANG) == (0, 0)}
            if len(self.children) < _MAX_CHILDREN:
                child = os.fork()
                if child == 0:
                    self.live_as_child([connection], run)
                self.children.add(child)
        finally:
            os.close(connection)

    def live_as_child(self, descriptors: list[int], run: "Callable[[list[int]], None]") -> "NoReturn":
        def live() -> None:
            self.signals.release()
            plans.load_libraries_path()
            run(close_all_but(descriptors))

        _live_apart(self.seat, live)

    def finish(self, cause: str | None) -> None:
        """Clean up, first ending the seat if there is a cause. A part that fails does not stop the next."""
        if cause:
            self.status.say(f"ending this seat: {cause}; launch it again")
            _attempt(self.seat, self.process.end)
            # A full-screen harness takes the first message with it when it goes.
            self.status.say(f"the seat was ended; see acompose audit show {self.seat['launch_id']}")
        ended_ns = time.time_ns()
        self.drop_standby()
        self.status.close()
        stragglers: list[int] = []
        if restorer := self.restorer:
            _attempt(self.seat, lambda: stragglers.append(restorer.finish()))
        _attempt(self.seat, lambda: placeholders.remove(self.seat["locks"]))
        _attempt(self.seat, lambda: after_exit.remove_seat_directory(self.seat))
        if self.launched:
            after_exit.write_exit_record(self.seat, self.process, self.places, ended_ns, sum(stragglers), cause)
