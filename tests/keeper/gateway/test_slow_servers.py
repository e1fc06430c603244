"""A server that takes longer than a harness waits. These tests run a session on a clock that skips ahead."""

import json
from unittest.mock import Mock

import pytest
import trio
import trio.testing

from policies.mcp.servers import Server
from supervisor.keeper.gateway import jsonrpc
from supervisor.keeper.gateway.intake import Budget
from supervisor.keeper.gateway.memory import Memory
from supervisor.keeper.gateway.session import Session
from tests.rig.mcp_client import ENVELOPE, INFO

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": INFO}
RESULTS = {"initialize": {"capabilities": {"tools": {}}}, "tools/list": {"tools": [{"name": "late"}]}}


class SlowServer:
    last_words = "Downloading"

    def __init__(self, seconds):
        self.seconds, self.got = seconds, []

    async def run(self, take, hear):
        first = await take()
        await trio.sleep(self.seconds)
        while message := first or await take():
            first = self.got.append(message["method"])
            if "id" in message:
                result = RESULTS.get(message["method"])
                await hear(jsonrpc.result(message, **result) if result else jsonrpc.not_found(message), None)


@pytest.mark.parametrize("probes", [False, True])
@pytest.mark.parametrize("seconds", [20, 40, 1000])
def test_the_model_is_told_before_the_harness_gives_up_and_gets_the_tools_later(tmp_path, seconds, probes):
    server, heard = SlowServer(seconds), []
    reports = Mock(failure=lambda cause, last_words, restarted: f"{cause}: {last_words}")
    memory = Memory(str(tmp_path), "repository", Server("s", "run"))

    async def converse():
        ours, theirs = trio.testing.memory_stream_pair()
        lines = jsonrpc.lines_of(ours)

        async def ask(method, **params):
            await ours.send_all(jsonrpc.as_line({"jsonrpc": "2.0", "id": method, "method": method, "params": params}))
            while "method" in (message := json.loads(await anext(lines))):
                heard.append(message["method"])
            assert message["id"] == method
            return json.dumps(message)

        async with trio.open_nursery() as nursery:
            scope = {"allowed": [], "blocked": []}
            nursery.start_soon(Session(theirs, lambda: server, scope, memory, reports, Budget()).run)
            assert not probes or "error" in await ask("server/discover", _meta=ENVELOPE)
            handshake = await ask("initialize", **HELLO)
            await ours.send_all(jsonrpc.as_line(jsonrpc.notification(jsonrpc.INITIALIZED)))
            tools, waited = await ask("tools/list"), trio.current_time()
            if seconds == 20:
                assert '"late"' in tools
            else:
                assert waited < 30 and "still be starting" in handshake and "Downloading" in tools
                called = await ask("tools/call", name="server_failed_to_start")
                assert ("with these tools: late" if seconds == 40 else "did not answer within 120 seconds") in called
            if seconds == 40:
                assert heard == ["notifications/tools/list_changed"] and '"late"' in await ask("tools/list")
                assert server.got[probes:][:3] == ["initialize", "notifications/initialized", "tools/list"]
                assert '"late"' in next(tmp_path.glob("mcp/answers/*")).read_text()
            await lines.aclose()
            nursery.cancel_scope.cancel()

    trio.run(converse, clock=trio.testing.MockClock(autojump_threshold=0))
