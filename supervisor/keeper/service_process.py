"""The idle loop's hold on the service: it owns the listening sockets, and starts the service when one is used."""

import os
import select

from supervisor.base import channel
from supervisor.base.cpython import socket
from supervisor.base.environment import state_of
from supervisor.base.keeper_client import control_path
from supervisor.base.system import reap, write_new
from supervisor.dispatch import calls
from supervisor.keeper import faults

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from supervisor.base.messages import SeatPlaces
    from supervisor.base.seat_state import SeatState


_STOP_SECONDS = 5


class ServiceProcess:
    def __init__(self, seat: "SeatState", places: "SeatPlaces") -> None:
        self._seat = seat
        self._places = places
        self.has_news = False
        """The seat's grants may have changed."""
        self.ports: list[int] = []
        self.seat_socket: int | None = None
        self.gateway: tuple[int, str] | None = None
        """The gateway's listening socket, and the key to it."""
        self.terminal = -1
        self._control_socket: int | None = None
        self._control_key = os.urandom(16).hex()
        self._pid = 0
        self._lifeline: int | None = None
        """The service ends when this closes, so a dead keeper leaves the network closed."""
        self.ready_pid: int | None = None
        self.trouble: str | None = None

    def open_control(self) -> None:
        state, launch_id = state_of(self._seat["env"]), self._seat["launch_id"]
        key = control_path(state, launch_id, "key")
        try:  # never its parent: a running seat could read a hidden folder for a moment after it appears
            os.mkdir(os.path.dirname(key), 0o700)
        except FileExistsError:
            pass
        write_new(key, self._control_key.encode(), 0o600)
        self._control_socket = channel.listen(control_path(state, launch_id, "socket"))

    def handlers(self) -> "dict[int, Callable[[], None]]":
        if self._lifeline is not None:
            return {self._lifeline: self._hear}
        pipes = [] if self._places["pipe"] is None else [self._places["pipe"]]
        return dict.fromkeys([*self.ports, *self._doors(), *pipes], self.start)

    def _doors(self) -> list[int]:
        gateway = self.gateway[0] if self.gateway else None
        return [door for door in (self.seat_socket, self._control_socket, gateway) if door is not None]

    def start(self) -> None:
        if self._lifeline is not None:
            return
        for descriptor in (*self.handlers(), self.terminal, self._places["namespace"], self._places["directory"]):
            if descriptor is not None and descriptor != -1:
                os.set_inheritable(descriptor, True)
        ours, theirs = socket.socketpair()
        try:
            command, as_stdin = calls.command_for(0), (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)
            self._pid = os.posix_spawn(command[0], command, os.environ, file_actions=[as_stdin])
            self._lifeline = ours.detach()
        except BlockingIOError:  # too many processes; the proxy's clients can wait
            _turn_away(self._doors())
            raise
        except OSError:
            self._give_up()
            raise
        finally:
            ours.close()
            theirs.close()
        arguments = {
            "seat": {**self._seat, "locks": []},
            "ports": self.ports,
            "seat_socket": self.seat_socket,
            "control_socket": self._control_socket,
            "control_key": self._control_key,
            "gateway": self.gateway,
            "terminal": self.terminal,
            "places": self._places,
        }
        channel.send(self._lifeline, calls.named("supervisor.keeper.service", "serve", arguments))

    def _hear(self) -> None:
        """The service sends a byte when it is ready, and one after each change to the seat's grants."""
        assert self._lifeline is not None
        try:
            if os.read(self._lifeline, 1):
                self.has_news = self.ready_pid is not None
                self.ready_pid, self.trouble = self._pid, None
                return
        except ConnectionResetError:
            pass
        was_ready = self.ready_pid
        self.let_go()
        if status := reap(self._pid):  # one that has nothing left to do ends with 0
            faults.log(self._seat, "keeper", "the service ended", status=status)
        if not was_ready:
            self._give_up()

    def _give_up(self) -> None:
        """A connection that was left waiting would start a broken service again and again."""
        self.trouble = "cannot start its proxy and requests; if agent-compose was upgraded, start a new seat"
        _turn_away([*self.ports, *self._doors()])
        if (pipe := self._places["pipe"]) is not None:
            try:
                os.read(pipe, 1 << 16)
            except BlockingIOError:
                pass

    def stop(self, wait: "Callable[[float, int], bool] | None" = None) -> None:
        """Have the service stop the seat's MCP servers, and wait until it has, through `wait` if there is one."""
        wait = wait or (lambda seconds, descriptor: bool(select.select([descriptor], [], [], seconds)[0]))
        if self._lifeline is not None and self.gateway:
            lifeline = socket.socket(fileno=os.dup(self._lifeline))
            try:
                lifeline.shutdown(socket.SHUT_WR)
                while wait(_STOP_SECONDS, lifeline.fileno()) and lifeline.recv(1):
                    pass
            finally:
                lifeline.close()

    def let_go(self) -> None:
        """Close the lifeline. The next connection starts a new service."""
        if self._lifeline is not None:
            os.close(self._lifeline)
        self._lifeline = self.ready_pid = None


def _turn_away(listeners: list[int]) -> None:
    """Close the first connection that waits at each."""
    for listener in listeners:
        listening = socket.socket(fileno=os.dup(listener))
        listening.setblocking(False)
        try:
            os.close(listening._accept()[0])  # type: ignore[attr-defined]
        except BlockingIOError:
            continue
        finally:
            listening.close()
