"""One connection of a harness to one server, which has a run of that server to itself."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import trio

from policies.mcp.tool_scope import ToolScope
from supervisor.keeper.gateway import failed_server, intake, jsonrpc, tool_calls
from supervisor.keeper.gateway.jsonrpc import CALL, DISCOVER, INITIALIZE, Id, Message, as_id, table
from supervisor.keeper.gateway.memory import Memory, Query
from supervisor.keeper.gateway.opening import Opening
from supervisor.keeper.gateway.reports import Reports
from supervisor.keeper.gateway.transport import Transport
from supervisor.keeper.gateway.upstream import PendingRequest, Upstream

if TYPE_CHECKING:
    from policies.audit import CallOutcome
    from supervisor.base.messages import ServerState

_MAX_WAITING = 1000
_LAST_ANSWERS_SECONDS = 5
_RELOAD_SECONDS = 5
# A harness that hangs up on a server that has been starting for this long has given up on it.
_GIVING_UP_SECONDS = 10
# By default harnesses go on without a server after 30 seconds, and tell their model nothing.
_PATIENCE_SECONDS = 25
_TRY_IT = "acompose mcp try waits longer, and remembers it"


class Session:
    def __init__(
        self,
        harness: trio.abc.Stream,
        new_transport: Callable[[], Transport],
        scope: ToolScope,
        memory: Memory,
        reports: Reports,
        budget: intake.Budget,
    ) -> None:
        self._harness, self._scope, self._memory, self._reports = harness, scope, memory, reports
        self._budget = budget
        self._upstream = Upstream(new_transport, self)
        self._stale = trio.Event()
        self._opening = Opening(memory, self._upstream, self._tell, self._stale.set)
        self._writing = trio.StrictFIFOLock()
        self._calls: dict[Id, tuple[object, float]] = {}
        """The tool of each call that has no record yet, and when it began."""
        self._given_up: set[Id] = set()
        """The probes whose answers the harness no longer waits for."""
        self._failure: str | None = None
        """Why the server is down, in words for the model."""
        self._delay: str | None = None
        """The same for a server that is still starting, once the harness no longer waits for it."""
        self._has_failed = False
        """The harness may have been given the tool of `failed_server`."""
        self.lifetime = trio.CancelScope()

    @property
    def state(self) -> "ServerState":
        if self._upstream.is_up:
            return "up"
        return "failed" if self._failure and not self._upstream.transport else "starting"

    async def run(self) -> None:
        try:
            with self.lifetime, self._budget.share(self._close_as_too_large) as share:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._upstream.run)
                    nursery.start_soon(self._warn_if_stale)
                    nursery.start_soon(self._speak_if_slow)
                    await self._read(share)
                    with trio.move_on_after(_LAST_ANSWERS_SECONDS):
                        while any(not request.is_replay for request in self._upstream.waiting.values()):
                            await trio.sleep(0.01)
                    self.lifetime.cancel()
        finally:
            for name in list(self._calls):
                self._record(name, "cancelled")
            transport, waited = self._upstream.transport, trio.current_time() - self._upstream.started_at
            if transport and not (self._upstream.is_up or self._delay) and waited > _GIVING_UP_SECONDS:
                cause = f"had not answered after {waited:.0f} seconds ({_TRY_IT})"
                self._reports.failure(cause, transport.last_words, restarted=False)

    def _close_as_too_large(self) -> None:
        megabytes = intake.MAX_HELD_BYTES >> 20
        self._reports.warn(f"was disconnected, since {megabytes} MB of this seat's messages were waiting; reconnect it")
        self.lifetime.cancel()

    async def _read(self, share: intake.Share) -> None:
        with contextlib.suppress(trio.BrokenResourceError):
            async with contextlib.aclosing(intake.messages_from(self._harness, share, self._tell)) as messages:
                async for message in messages:
                    if answer := self._obey(message):
                        await self._tell(answer)
                    del message, answer  # or a large one would count until the next arrives

    def _obey(self, message: Message) -> Message | None:
        """Act on a message of the harness's. Returns the answer, if there is one already."""
        if "method" in message and "id" in message:
            return self._request(message)
        if message.get("method") == jsonrpc.CANCELLED:
            self._opening.stop_listening(as_id(table(message, "params").get("requestId")))
            if request := self._upstream.cancel(message):
                self._record(request.message["id"], "cancelled")
        elif message.get("method") == jsonrpc.INITIALIZED:
            self._upstream.keep(jsonrpc.INITIALIZED, message)
        else:
            self._upstream.tell(message)
        return None

    def _request(self, request: Message) -> Message | None:
        method, waiting = request["method"], self._upstream.waiting
        listens = self._opening.listens
        if request["id"] in waiting or request["id"] in listens or len(waiting) + len(listens) >= _MAX_WAITING:
            return jsonrpc.error(request, jsonrpc.INVALID_REQUEST, "Its id is in use, or too many requests wait.")
        query = self._opening.query_in(request)
        if method == CALL:
            return self._call(request)
        if method == jsonrpc.LISTEN:
            return self._opening.listen(request)
        if method == INITIALIZE:  # goose drops a server that answers its probe after this
            self._given_up = {name for name, each in waiting.items() if each.message["method"] == DISCOVER}
        failure = self._delay if self._upstream.transport else self._failure
        if query and (answer := self._opening.early_answer(query, request, failure)):
            return answer if failure else tool_calls.within_scope(self._scope, answer)
        self._upstream.ask(PendingRequest(request, partial(self._answered, request, query)))
        return None

    def _call(self, call: Message) -> Message | None:
        parameters = table(call, "params")
        tool = parameters.get("name")
        self._calls[call["id"]] = tool, trio.current_time()
        if tool == failed_server.TOOL and self._has_failed:
            listing = call | {"method": jsonrpc.LIST_TOOLS, "params": {"_meta": table(parameters, "_meta")}}
            self._upstream.ask(PendingRequest(listing, partial(self._recovered, call)))
        elif tool_calls.may_call(self._scope, tool):
            self._upstream.ask(PendingRequest(call, partial(self._answered, call, None)))
        else:
            self._record(call["id"], "denied")
            text = f"This seat's role may not use that tool of {self._reports.name}. Tell the user if you need it."
            return jsonrpc.error(call, jsonrpc.INVALID_PARAMS, text)
        return None

    async def _answered(self, request: Message, query: Query | None, answer: Message, line: bytes | None) -> None:
        method, name = request["method"], request["id"]
        self._failure = None
        if query:
            self._opening.answered(query, request, answer)
        elif method == CALL:
            self._opening.is_untouched = False
        elif method == "resources/subscribe" and "result" in answer:
            self._upstream.keep((method, str(table(request, "params").get("uri"))), request, was_sent=True)
        elif method == "resources/unsubscribe":
            self._upstream.drop(("resources/subscribe", str(table(request, "params").get("uri"))))
        self._record(name, tool_calls.outcome_of(answer))  # first, so that whoever has the answer finds the record
        if name not in self._given_up:
            await self._pass_on(answer, line)
        self._given_up.discard(name)

    async def _recovered(self, call: Message, listing: Message, _: bytes | None) -> None:
        names = ", ".join(tool["name"] for tool in jsonrpc.tools_in(tool_calls.within_scope(self._scope, listing)))
        text = f"{self._reports.name} is running now, with these tools: {names}. If you lack them, tell the user."
        self._record(call["id"], "ok")
        await self._tell(failed_server.text_result(call, text, is_error=False))

    async def hear(self, message: Message, line: bytes | None) -> None:
        if self._opening.is_news(message):
            await self._pass_on(message, line)

    async def _pass_on(self, message: Message, line: bytes | None) -> None:
        shown = tool_calls.within_scope(self._scope, message)
        await self._tell(shown, line if shown is message else None)

    async def ended(self, cause: str, last_words: str, lost: list[PendingRequest]) -> None:
        self._delay = None
        requests = [request.message for request in lost if request.message["id"] not in self._given_up]
        if [request["method"] for request in requests] == [DISCOVER]:
            # Some older servers exit when they are probed. The harness goes on with `initialize`.
            return await self._tell(jsonrpc.not_found(requests[0]))
        restarted = self._upstream.will_restart
        failure = self._reports.failure(cause, last_words, restarted=restarted)
        self._failure = None if restarted else failure
        if not restarted:
            self._has_failed = True
            self._memory.clear()
        for request in requests:
            if request["id"] in self._calls:
                self._record(request["id"], "failed")
                answer = failed_server.text_result(request, failure, is_error=True)
            elif query := self._opening.query_in(request):
                answer = self._opening.speak_for_server(query, request, failure)
            else:
                answer = failed_server.answer(request, failure)
            await self._tell(answer)
        return None

    def _record(self, name: Id, outcome: "CallOutcome") -> None:
        if call := self._calls.pop(name, None):
            self._reports.call(call[0], outcome, trio.current_time() - call[1])

    async def _tell(self, message: Message, line: bytes | None = None) -> None:
        """A server's own line is passed on as it is."""
        try:
            async with self._writing:
                await self._harness.send_all(line or jsonrpc.as_line(message))
        except trio.BrokenResourceError:
            self.lifetime.cancel()

    async def _speak_if_slow(self) -> None:
        """Answer for a server that the harness is about to give up on, and let it go on starting."""
        await trio.sleep(_PATIENCE_SECONDS)
        upstream, answers = self._upstream, []
        asked = [each for name, each in upstream.waiting.items() if not (each.is_replay or name in self._given_up)]
        late = [(query, each) for each in asked if (query := self._opening.query_in(each.message))]
        if not (late and upstream.transport) or upstream.is_up:
            return
        cause = f"has not answered after {_PATIENCE_SECONDS} seconds, and may still be starting ({_TRY_IT})"
        self._delay = self._reports.failure(cause, upstream.transport.last_words, restarted=False)
        self._has_failed = True
        for query, request in late:
            if query.method == DISCOVER:  # the harness goes on with `initialize`
                self._given_up.add(request.message["id"])
                answers.append(jsonrpc.not_found(request.message))
            else:
                answers.append(self._opening.stop_waiting(query, request, self._delay))
        for answer in answers:
            await self._tell(answer)

    async def _warn_if_stale(self) -> None:
        """Not every harness reloads a list when it is told to, and none reads a handshake twice."""
        await self._stale.wait()
        await trio.sleep(_RELOAD_SECONDS)
        if self._opening.stale:
            self._reports.warn("has changed since the harness loaded it; if you miss something of it, launch again")
