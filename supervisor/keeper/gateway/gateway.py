"""The servers of one seat, and the connections that its harness makes to them."""

import os
import signal
from pathlib import Path

import trio

from policies.mcp.definitions import from_text
from supervisor.base.seat_state import GatewayPlan, SeatState
from supervisor.keeper.gateway.server_process import start_server


class Gateway:
    def __init__(self, seat: SeatState, plan: GatewayPlan) -> None:
        self._seat = seat
        self._served = {served["name"]: served for served in plan["servers"]}

    async def serve(self, name: str, client: trio.SocketStream) -> None:
        served = self._served[name]
        process = await start_server(self._seat, served, from_text(Path(served["definition"]).read_text()))
        assert process.stdin and process.stdout and process.stderr

        async def copy(source: trio.abc.ReceiveStream, target: trio.abc.SendStream | None) -> None:
            async for data in source:
                if target:
                    await target.send_all(data)
            if target is process.stdin and target:
                await target.aclose()

        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(copy, client, process.stdin)
                nursery.start_soon(copy, process.stderr, None)
                await copy(process.stdout, client)
                nursery.cancel_scope.cancel()
        finally:
            os.killpg(process.pid, signal.SIGKILL)
