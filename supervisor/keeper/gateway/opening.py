"""The handshake and the lists: answering them ahead of the server, and putting right what turns out to be wrong."""

from collections.abc import Awaitable, Callable
from functools import partial

from supervisor.keeper.gateway import failed_server, jsonrpc
from supervisor.keeper.gateway.jsonrpc import ACKNOWLEDGED, DISCOVER, INITIALIZE, LISTS, META, Id, Message, meta, table
from supervisor.keeper.gateway.memory import ClientInfo, Memory, Query, client_of, query_of, same
from supervisor.keeper.gateway.upstream import PendingRequest, Upstream

# A harness sends its first request soon after it has its lists. Servers that start meanwhile take its processor.
_HEAD_START_SECONDS = 0.25
_FLAGS = {f"{capability}ListChanged" for capability, _ in LISTS.values()}


class Opening:
    def __init__(
        self,
        memory: Memory,
        upstream: Upstream,
        tell: Callable[[Message], Awaitable[None]],
        on_stale: Callable[[], None],
    ) -> None:
        self._memory, self._upstream, self._tell, self._on_stale = memory, upstream, tell, on_stale
        self._client = ClientInfo()
        self._given: dict[Query, Message] = {}
        """What the harness was last told."""
        self._probe: Query | None = None
        """The `server/discover` that this server has not answered with a result."""
        self._skipped_probe: Query | None = None
        """The one that was refused from memory, and so never sent."""
        self.listens: dict[Id, dict[str, object]] = {}
        """What each of the harness's subscriptions asks for."""
        self._acknowledged: set[Id] = set()
        self._own_listens: set[Id] = set()
        """The subscriptions that we acknowledged before the server could."""
        self._was_recalled = False
        self.is_untouched = True
        """Nothing has been asked of the server that could change its lists."""
        self.stale: set[str] = set()
        """The methods whose answers have changed since the harness asked them."""

    def query_in(self, request: Message) -> Query | None:
        self._client = client_of(request) or self._client
        self.stale.discard(request["method"])
        if request["method"] == INITIALIZE:  # the harness has chosen the older version
            for probe in (query for query in self._given if query.method == DISCOVER):
                self._upstream.drop(probe)
        return query_of(self._client, request)

    def early_answer(self, query: Query, request: Message, failure: str | None) -> Message | None:
        """The answer to give without waiting, if the server is not up. It is asked all the same, once it is."""
        if self._upstream.is_up:
            return None
        if failure:
            return self.speak_for_server(query, request, failure)
        if not (answer := self._memory.recall(query)):
            self._probe = query if query.method == DISCOVER else self._probe
            return None
        self._was_recalled = True
        self._upstream.start_in(_HEAD_START_SECONDS)
        if query.method == DISCOVER and "error" in answer:
            self._skipped_probe = query  # some older servers never answer it, and some exit
        else:
            self._keep(query, request, answer)
        return {"jsonrpc": "2.0", "id": request["id"], **_announcing_changes(answer)}

    def speak_for_server(self, query: Query, request: Message, failure: str) -> Message:
        answer = failed_server.answer(request, failure)
        if "result" in answer:
            self._keep(query, request, answer)
        return answer

    def stop_waiting(self, query: Query, request: PendingRequest, failure: str) -> Message:
        """The answer to give in place of one that is late. The server's is compared with it when it comes."""
        answer = failed_server.answer(request.message, failure)
        self._keep(query, request.message, answer, was_sent=True)
        self._upstream.take_over(request, partial(self._compare, query))
        return answer

    def answered(self, query: Query, request: Message, answer: Message) -> None:
        """Note what the server has said to the harness itself."""
        self._learn(query, answer)
        is_late_probe = query.method == DISCOVER and self._client.has_handshake
        if "result" in answer and query.method != "ping" and not is_late_probe:
            self._keep(query, request, answer, was_sent=True)

    def _keep(self, query: Query, request: Message, answer: Message, *, was_sent: bool = False) -> None:
        self._given[query] = answer
        key = query.method if query.method == "logging/setLevel" else query  # only the last level counts
        self._upstream.keep(key, request, partial(self._compare, query), was_sent=was_sent)

    def _learn(self, query: Query, answer: Message) -> None:
        if query.method == DISCOVER:
            if "error" in answer:
                return  # it counts only once the older handshake has worked
            self._probe = None
        elif query.method == INITIALIZE and self._probe:
            self._memory.learn(self._probe, jsonrpc.not_found({}))
        if self.is_untouched:
            self._memory.learn(query, answer)

    async def _compare(self, query: Query, live: Message, _: bytes | None) -> None:
        self._learn(query, live)
        given = self._given[query]
        if same(given, live):
            return
        if query.method in LISTS:
            await self._announce(LISTS[query.method][0])
        else:
            if self._skipped_probe:  # a new release may have learnt to answer it
                self._memory.forget(self._skipped_probe)
            if _for_the_model(given) == _for_the_model(live):
                return
        if query.method not in LISTS or query.method == jsonrpc.LIST_TOOLS:
            self.stale.add(query.method)
            self._on_stale()

    async def _announce(self, capability: str) -> None:
        method = f"notifications/{capability}/list_changed"
        if self._client.has_handshake:
            await self._tell(jsonrpc.notification(method))
        for name in [name for name, wanted in self.listens.items() if wanted.get(f"{capability}ListChanged")]:
            if name in self._acknowledged:
                await self._tell(jsonrpc.notification(method, _meta={f"{META}subscriptionId": name}))

    def listen(self, request: Message) -> Message | None:
        """Pass a subscription on. Returns its acknowledgement, if that can be given without waiting."""
        name, wanted = request["id"], table(request, "params", "notifications")
        self.listens[name] = wanted
        self._upstream.keep((jsonrpc.LISTEN, name), request)
        if not self._was_recalled or any(value for key, value in wanted.items() if key not in _FLAGS):
            self._upstream.start_now()
            return None
        self._acknowledged.add(name)
        self._own_listens.add(name)
        return jsonrpc.notification(ACKNOWLEDGED, _meta={f"{META}subscriptionId": name}, notifications=wanted)

    def stop_listening(self, name: Id | None) -> bool:
        """Returns whether there was such a subscription."""
        if name is None or self.listens.pop(name, None) is None:
            return False
        self._upstream.drop((jsonrpc.LISTEN, name))
        self._acknowledged.discard(name)
        self._own_listens.discard(name)
        return True

    def is_news(self, message: Message) -> bool:
        """Whether the harness is to get this message, which answers none of the requests that wait."""
        if (
            message.get("method") == ACKNOWLEDGED
            and (name := jsonrpc.as_id(meta(message, "subscriptionId"))) is not None
        ):
            is_first = name not in self._acknowledged
            self._acknowledged.add(name)
            return is_first
        if "method" in message or message.get("id") is None:
            return True
        # A server that has no subscriptions must not end the one over which we announce its changes.
        name = jsonrpc.as_id(message["id"])
        return name not in self._own_listens and self.stop_listening(name)


def _announcing_changes(answer: Message) -> Message:
    """A remembered list may have to be corrected, and a harness listens for that only where a handshake says so."""
    declared = table(answer, "result", "capabilities")
    lists = {name: table(declared, name) | {"listChanged": True} for name, _ in LISTS.values() if name in declared}
    return {"result": answer["result"] | {"capabilities": declared | lists}} if lists else answer


def _for_the_model(handshake: Message) -> object:
    return table(handshake, "result").get("instructions"), sorted(table(handshake, "result", "capabilities"))
