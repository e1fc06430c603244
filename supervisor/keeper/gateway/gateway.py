"""The servers of one seat, and the connections that its harness makes to them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import trio

from policies.errors import cause_of
from policies.mcp.definitions import from_text
from policies.mcp.servers import Server
from supervisor.base.environment import state_of
from supervisor.base.messages import ServerHealth, ServerState
from supervisor.base.seat_state import GatewayPlan, SeatState, ServedServer
from supervisor.keeper.gateway.file_events import FileEvents
from supervisor.keeper.gateway.intake import Budget
from supervisor.keeper.gateway.local import LocalTransport, Start
from supervisor.keeper.gateway.memory import Memory
from supervisor.keeper.gateway.reports import Reports
from supervisor.keeper.gateway.server_process import start_server
from supervisor.keeper.gateway.session import Session
from supervisor.keeper.gateway.transport import Transport

_BEST_FIRST: tuple[ServerState, ...] = ("up", "starting", "failed")
# Each has a process of the server's, which the seat's usage limits do not count.
_MAX_CONNECTIONS_TO_A_SERVER = 32


def transport_to(server: Server, start: Start, env: dict[str, str]) -> Transport:
    if not server.url:
        return LocalTransport(start)
    from supervisor.keeper.gateway.remote import RemoteTransport  # no launch should wait for an HTTP client

    return RemoteTransport(server, env)


class _Served:
    def __init__(self, seat: SeatState, planned: ServedServer, say: Callable[[str], None]) -> None:
        self.planned = planned
        self.server = from_text(Path(planned["definition"]).read_text())
        self.reports = Reports(seat, self.server, say)
        self.sessions: list[Session] = []


class Gateway:
    def __init__(self, seat: SeatState, plan: GatewayPlan | None, say: Callable[[str], None]) -> None:
        plan = plan or {"repository": "", "servers": []}
        self._seat, self._repository = seat, plan["repository"]
        self._served: dict[str, _Served] = {}
        for planned in plan["servers"]:
            try:
                self._served[planned["name"]] = _Served(seat, planned, say)
            except OSError as error:  # the rest of the service must go on
                say(f"warning: the MCP server {planned['name']} cannot be served ({cause_of(error)}); launch again")
        self.file_events = FileEvents()
        self._budget = Budget()
        self._is_closed = False

    async def serve(self, name: str, harness: trio.SocketStream) -> None:
        if self._is_closed or not (served := self._served.get(name)):
            return
        if len(served.sessions) >= _MAX_CONNECTIONS_TO_A_SERVER:
            served.reports.warn(
                f"takes no more than {_MAX_CONNECTIONS_TO_A_SERVER} connections from one seat at a time"
            )
            return
        seat, server = self._seat, served.server
        new_transport = partial(
            transport_to, server, partial(start_server, seat, served.planned, server, self.file_events), seat["env"]
        )
        memory = Memory(state_of(seat["env"]), self._repository, server)
        session = Session(harness, new_transport, served.planned["tools"], memory, served.reports, self._budget)
        served.sessions.append(session)
        try:
            await session.run()
        finally:
            served.sessions.remove(session)

    async def close(self) -> None:
        """Returns once every server has been stopped."""
        self._is_closed = True
        while sessions := [session for served in self._served.values() for session in served.sessions]:
            for session in sessions:
                session.lifetime.cancel()
            await trio.sleep(0.005)

    def health(self) -> list[ServerHealth]:
        return [
            {
                "name": name,
                "state": min((each.state for each in served.sessions), key=_BEST_FIRST.index, default="unused"),
                "calls": served.reports.calls,
                "failures": served.reports.failures,
                "last_failure": served.reports.last_failure,
            }
            for name, served in self._served.items()
        ]
