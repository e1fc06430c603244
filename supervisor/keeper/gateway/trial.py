"""Starting a server once outside any seat, to see that it works and to remember what it offers."""

from typing import Any

import trio

from policies.errors import Failure
from policies.mcp.servers import Server
from supervisor.base.version import VERSION
from supervisor.keeper.gateway import jsonrpc
from supervisor.keeper.gateway.gateway import transport_to
from supervisor.keeper.gateway.jsonrpc import DISCOVER, INITIALIZE, LIST_TOOLS, LISTS, META, Message, table
from supervisor.keeper.gateway.local import Start
from supervisor.keeper.gateway.memory import TRIAL_CLIENT, ClientInfo, Memory, query_of
from supervisor.keeper.gateway.reports import describe_failure
from supervisor.keeper.gateway.upstream import PendingRequest, Upstream

_INFO = {"name": TRIAL_CLIENT, "version": VERSION}
# Some servers offer a tool only to a client that can do what it needs. Most harnesses can do these.
_CAPABILITIES: dict[str, Any] = {"roots": {}, "elicitation": {"form": {}, "url": {}}}
_HANDSHAKE = {"protocolVersion": "2025-11-25", "capabilities": _CAPABILITIES, "clientInfo": _INFO}
_ENVELOPE = {
    f"{META}protocolVersion": "2026-07-28",
    f"{META}clientCapabilities": _CAPABILITIES,
    f"{META}clientInfo": _INFO,
}
_ANSWER_SECONDS = 130
_MIN_PROBE_SECONDS = 2


def try_server(state: str, repository: str, server: Server, start: Start, env: dict[str, str]) -> list[str]:
    """Returns the names of its tools. `env` is the caller's environment."""
    memory = Memory(state, repository, server)
    memory.clear()
    return trio.run(_try_both_versions, server, start, env, memory)


async def _try_both_versions(server: Server, start: Start, env: dict[str, str], memory: Memory) -> list[str]:
    """Each gets a run of its own, since a server keeps to the version of the first request that it gets."""
    began = trio.current_time()
    older = _Trial(server, start, env, memory, has_handshake=True)
    await older.run(_ANSWER_SECONDS)
    newer = _Trial(server, start, env, memory, has_handshake=False)
    await newer.run(_MIN_PROBE_SECONDS + 2 * (trio.current_time() - began))  # some older servers never answer
    if newer.tools is None and older.tools is not None:
        newer.learn({"method": DISCOVER}, jsonrpc.not_found({}))
    if (tools := newer.tools if older.tools is None else older.tools) is None:
        cause, stderr = describe_failure(server, env, older.cause, older.last_words)
        raise Failure(f"{server.name} {cause}" + (f": {' | '.join(stderr.splitlines()[-5:])}" if stderr else ""))
    return tools


class _Trial:
    def __init__(
        self, server: Server, start: Start, env: dict[str, str], memory: Memory, *, has_handshake: bool
    ) -> None:
        self._memory, self._client = memory, ClientInfo(TRIAL_CLIENT, has_handshake=has_handshake)
        self._upstream = Upstream(lambda: transport_to(server, start, env), self)
        self._lifetime = trio.CancelScope()
        self._count = 0
        self.tools: list[str] | None = None
        self.cause, self.last_words = "did not answer in time", ""

    async def run(self, seconds: float) -> None:
        self._lifetime.deadline = trio.current_time() + seconds
        with self._lifetime:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._upstream.run)
                await self._converse()
                self._lifetime.cancel()

    async def _converse(self) -> None:
        handshake = await (self._ask(INITIALIZE, **_HANDSHAKE) if self._client.has_handshake else self._ask(DISCOVER))
        if "capabilities" not in table(handshake, "result"):
            self.cause = "answered the handshake with no capabilities"
            return
        if self._client.has_handshake:
            self._upstream.tell(jsonrpc.notification(jsonrpc.INITIALIZED))
        offered = table(handshake, "result", "capabilities")
        pages = {method: await self._ask(method) for method, (name, _) in LISTS.items() if name in offered}
        page, tools = pages.get(LIST_TOOLS, {}), []
        while True:
            tools += [tool["name"] for tool in jsonrpc.tools_in(page)]
            if not (cursor := table(page, "result").get("nextCursor")):
                break
            page = await self._ask(LIST_TOOLS, cursor=cursor)
        self.tools = tools

    async def _ask(self, method: str, **parameters: Any) -> Message:
        self._count += 1
        parameters |= {} if self._client.has_handshake else {"_meta": _ENVELOPE}
        request = {"jsonrpc": "2.0", "id": self._count, "method": method, "params": parameters}
        give, take = trio.open_memory_channel[Message](1)
        self._upstream.ask(PendingRequest(request, lambda answer, _: give.send(answer)))
        answer = await take.receive()
        if method != DISCOVER or "result" in answer:
            self.learn(request, answer)
        return answer

    def learn(self, request: Message, answer: Message) -> None:
        if query := query_of(self._client, request):
            self._memory.learn(query, answer)

    async def hear(self, message: Message, _: bytes | None) -> None:
        if "method" in message and "id" in message:
            known: dict[str, Message] = {"ping": {}, "roots/list": {"roots": []}}
            answer = known.get(message["method"])
            self._upstream.tell(jsonrpc.not_found(message) if answer is None else jsonrpc.result(message, **answer))

    async def ended(self, cause: str, last_words: str, _: list[PendingRequest]) -> None:
        self.cause, self.last_words = cause, last_words
        self._lifetime.cancel()
