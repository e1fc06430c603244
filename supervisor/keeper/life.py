"""A keeper's life: wait, serve, and clean up when the seat ends."""

import _signal  # type: ignore[import-not-found]
import gc
import marshal
import os
import select
import time

from supervisor.handoff import channel, environment, plans
from supervisor.handoff.escort import close_all_but
from supervisor.handoff.invocation import Stop
from supervisor.keeper import ending, placeholders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from supervisor.keeper.restoration import Restorer
    from supervisor.keeper.ward import Charge

# A seat that has ended by then needs nothing set up.
_SETTLE_MILLISECONDS = 2
_MAX_CHILDREN = 32


def keep(charge: "Charge", line: int, seat: int) -> "NoReturn":
    _live_apart(charge, lambda: Keeper(charge, line, seat).keep())


def _live_apart(charge: "Charge", run: "Callable[[], None]") -> "NoReturn":
    """The whole life of a forked process. It has no stderr, so a bug's traceback goes to a file."""
    try:
        run()
    except (OSError, EOFError):
        pass  # the other side has gone, or the disk is full
    except Exception:
        import traceback

        with open(f"{environment.state_of(charge['env'])}/keeper-error.txt", "w") as report:
            traceback.print_exc(file=report)
    finally:
        os._exit(0)


def answer(line: int, work: "Callable[[], object]") -> None:
    """Reply as `Escort.ask` expects."""
    try:
        reply = marshal.dumps((None, work()))  # type: ignore[arg-type]
    except Stop as stop:
        reply = marshal.dumps(((stop.message, stop.status), None))
    channel.send_bytes(line, reply)


class Keeper:
    def __init__(self, charge: "Charge", line: int, seat: int) -> None:
        self.charge = charge
        self.line = line
        self.seat = ending.SeatProcess(charge["pid"], seat)
        self.launched = False
        self.directory: int | None = None
        self.namespace: int | None = None
        self.listeners: list[int] = []
        self.restorer: Restorer | None = None
        self.children: set[int] = set()
        self.handlers: dict[int, Callable[[], None]] = {line: self.hear}

    def keep(self) -> None:
        _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
        gc.freeze()  # collecting what the hand-off left would only copy its pages
        gc.enable()
        try:
            self._serve()
        finally:
            self.finish()

    def _serve(self) -> None:
        settled = False
        while True:
            waiting = select.poll()
            for descriptor in (self.seat.descriptor, *self.handlers):
                waiting.register(descriptor, select.POLLIN)
            unsettled = self.directory is not None and not settled
            patience = _SETTLE_MILLISECONDS if unsettled else self.restorer.patience if self.restorer else None
            ready = [descriptor for descriptor, _ in waiting.poll(patience)]
            if self.line in ready:  # the hand-off's last words come before the seat's end
                self.hear()
                if not self.handlers and not self.launched and self.directory is None:
                    return  # it was started for a plan that turned out stale
            elif self.seat.descriptor in ready:
                return
            elif ready:
                for descriptor in ready:
                    self.handlers.get(descriptor, lambda: None)()
            elif unsettled:
                settled = True
                self.take_up_duties()
            elif self.restorer:
                self.restorer.restore()

    def hear(self) -> None:
        descriptors: list[int] = []
        try:
            word, *fields = channel.receive(self.line, descriptors if self.charge["plan"]["sandbox"] else None)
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

                self.restorer = Restorer(self.charge, self.namespace, self.own_directory())
        elif word == "replan":
            answer(self.line, lambda: self.replan(dict(zip(fields[::2], fields[1::2], strict=True))))
        elif word == "forget" and self.charge["token"]:
            os.unlink(f"{fields[0]}/{plans.INDEX}")

    def own_directory(self) -> int | None:
        """A nested seat could send any directory as its own, and only a top seat has a token."""
        return self.directory if self.charge["token"] else None

    def replan(self, failed: dict[str, str]) -> object:
        os.chdir(self.charge["cwd"])
        try:
            return plans.fresh_plan(self.charge["invocation"], self.charge["args"], self.charge["env"], failed)
        except SystemExit:
            raise Stop("planning failed; launch again") from None
        finally:
            os.chdir("/")

    def take_up_duties(self) -> None:
        if self.restorer:
            self.handlers.update(self.restorer.start())
        self.handlers.update(dict.fromkeys(self.listeners, self.start_proxy))
        if (directory := self.own_directory()) is not None:
            import _socket

            requests = _socket.socket(_socket.AF_UNIX)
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
        """The proxy lives only as long as this end of the pipe, so a dead keeper leaves the network closed."""
        lifeline, self._held = os.pipe()

        def run(kept: list[int]) -> None:
            from supervisor.keeper.proxy import serve

            serve(self.charge, kept[0], kept[1:])

        self.in_child([lifeline, *self.listeners], run)
        for descriptor in (lifeline, *self.listeners):
            self.handlers.pop(descriptor, None)
            os.close(descriptor)

    def take_request(self, connection: int) -> None:
        def run(kept: list[int]) -> None:
            from supervisor.keeper.requests import serve

            serve(self.charge, kept[0])

        self.children = {child for child in self.children if os.waitpid(child, os.WNOHANG) == (0, 0)}
        try:
            if len(self.children) < _MAX_CHILDREN:
                self.in_child([connection], run)
        except BlockingIOError:
            pass  # out of processes, which costs the seat only this request
        finally:
            os.close(connection)

    def in_child(self, descriptors: list[int], run: "Callable[[list[int]], None]") -> None:
        child = os.fork()
        if child == 0:
            plans.load_libraries_path()
            _live_apart(self.charge, lambda: run(close_all_but(descriptors)))
        self.children.add(child)

    def finish(self) -> None:
        ended_ns = time.time_ns()
        stragglers = 0
        if self.restorer:
            stragglers = self.restorer.finish()
        placeholders.remove(self.charge["locks"])
        ending.remove_seat_directory(self.charge)
        if self.launched:
            ending.write_exit_record(self.charge, self.seat, ended_ns, stragglers)
