"""What a server last answered to the questions with which a harness begins."""

import contextlib
import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple, TypedDict

from policies.mcp.definitions import as_text
from policies.mcp.servers import Server
from supervisor.base.system import read_regular
from supervisor.keeper.gateway import jsonrpc
from supervisor.keeper.gateway.jsonrpc import DISCOVER, INITIALIZE, LISTS, Message, meta, table
from supervisor.storage.atomic import make_private_directory, replace_entry

TRIAL_CLIENT = "agent-compose"
"""What a server said to this client is given to any harness that has not asked it yet."""

_REMEMBERED = (INITIALIZE, DISCOVER, *LISTS, "logging/setLevel", "ping")
_MAX_BYTES = 8 << 20
_MAX_ENTRIES = 64
# An answer that was wrong this many times in a row is waited for, until it repeats.
_MAX_MISSES = 2


class ClientInfo(NamedTuple):
    """What a harness says of itself that can change a server's answers."""

    name: str = ""
    version: str = ""
    capabilities: str = ""
    has_handshake: bool = True


class Query(NamedTuple):
    client: ClientInfo
    method: str
    level: str
    """The log level, which is the only parameter that a remembered method takes."""


class _Remembered(TypedDict):
    answer: Message
    misses: int


def client_of(request: Message) -> ClientInfo | None:
    """None for a request that relies on an earlier `initialize`."""
    if has_handshake := request["method"] == INITIALIZE:
        name, version, capabilities = map(
            table(request, "params").get, ("clientInfo", "protocolVersion", "capabilities")
        )
    elif version := meta(request, "protocolVersion"):
        name, capabilities = meta(request, "clientInfo"), meta(request, "clientCapabilities")
    else:
        return None
    return ClientInfo(
        str(table(name).get("name")), str(version), json.dumps(capabilities, sort_keys=True), has_handshake
    )


def query_of(client: ClientInfo, request: Message) -> Query | None:
    """None unless a server that has just started can be expected to answer it as it did last time."""
    method, parameters = request["method"], table(request, "params")
    if method not in _REMEMBERED or parameters.get("cursor") is not None:
        return None
    return Query(client, method, str(parameters.get("level", "")))


def same(one: Message, other: Message) -> bool:
    """Whether two answers tell a harness the same. The order of a list does not count."""

    def essence(answer: Message) -> object:
        return "error" in answer or {
            name: sorted(json.dumps(item, sort_keys=True) for item in value) if isinstance(value, list) else value
            for name, value in table(answer, "result").items()
            if name not in ("_meta", "ttlMs")
        }

    return essence(one) == essence(other)


class Memory:
    """The answers of one definition in one repository. A failure to read or write them only costs a wait."""

    def __init__(self, state: str, repository: str, server: Server) -> None:
        name = hashlib.sha256(json.dumps([repository, as_text(server)]).encode()).hexdigest()
        self._path = Path(state, "mcp/answers", f"{name}.json")
        self._entries = self._at_first = self._load()

    def recall(self, query: Query) -> Message | None:
        if entry := self._entries.get(_key(query)):
            return entry["answer"] if entry["misses"] < _MAX_MISSES else None
        trial = self._entries.get(_trial_key(query))
        if trial and query.method == INITIALIZE:  # a server agrees to a version that is older than its own
            handshake = table(trial["answer"], "result")
            version = min(query.client.version, str(handshake.get("protocolVersion")))
            return {"result": handshake | {"protocolVersion": version}}
        return trial["answer"] if trial else None

    def learn(self, query: Query, answer: Message) -> None:
        # A cursor may mean nothing to another process, and only the error for a missing method will come again.
        is_lacking = table(answer, "error").get("code") == jsonrpc.METHOD_NOT_FOUND
        if table(answer, "result").get("nextCursor") or not (is_lacking or isinstance(answer.get("result"), dict)):
            return self.forget(query)
        kept: Message = {name: answer[name] for name in ("result", "error") if name in answer}
        # A server may list a few tools and then all of them. Only where it ends up counts as right or wrong.
        before, known = self._at_first.get(_key(query)), self._entries.get(_key(query))
        misses = before["misses"] + 1 if before and not same(before["answer"], kept) else 0
        if not known or known["misses"] != misses or not same(known["answer"], kept):
            self._change(_key(query), {"answer": kept, "misses": misses})
        return None

    def forget(self, query: Query) -> None:
        for key in {_key(query), _trial_key(query)} & self._entries.keys():
            self._change(key, None)

    def clear(self) -> None:
        self._entries = {}
        with contextlib.suppress(OSError):
            self._path.unlink()

    def _load(self) -> dict[str, _Remembered]:
        try:
            stored = table(json.loads(read_regular(str(self._path), _MAX_BYTES) or b""))
            os.utime(self._path)  # `gc` goes by it
        except (OSError, ValueError, RecursionError):
            return {}
        return {
            key: entry
            for key, entry in stored.items()
            if type(table(entry).get("misses")) is int and table(entry, "answer").keys() in ({"result"}, {"error"})
        }

    def _change(self, key: str, entry: _Remembered | None) -> None:
        entries = self._load()  # another seat may have added to it
        entries.pop(key, None)
        entries = dict([*entries.items(), *([(key, entry)] if entry else [])][-_MAX_ENTRIES:])
        self._entries = entries
        if len(data := json.dumps(entries).encode()) > _MAX_BYTES:
            return self.clear()
        with contextlib.suppress(OSError):
            make_private_directory(self._path.parent)
            replace_entry(self._path, data, 0o600)
        return None


def _key(query: Query) -> str:
    return _trial_key(query) if query.client.name == TRIAL_CLIENT else json.dumps(query)


def _trial_key(query: Query) -> str:
    return json.dumps([query.client.has_handshake, query.method, query.level])
