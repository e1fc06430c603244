"""Whatever a harness or a server sends, the gateway answers or closes that connection, in bounded memory."""

import contextlib
import json
import random
import socket
from unittest.mock import Mock

import psutil
import pytest
import trio
import trio.testing
from hypothesis import given
from hypothesis import strategies as st

from policies.mcp.servers import Server
from supervisor.base import channel
from supervisor.base.json_shape import count_values, is_deeper
from supervisor.keeper.gateway import intake, jsonrpc
from supervisor.keeper.gateway.memory import Memory
from supervisor.keeper.gateway.session import Session
from supervisor.keeper.gateway.transport import Ending
from tests.rig.bad_input import spoilt_json
from tests.rig.machine import eventually
from tests.rig.mcp_client import ENVELOPE, INFO

REQUESTS = [
    ("initialize", {"protocolVersion": "2025-11-25", "capabilities": {"roots": {}}, "clientInfo": INFO}),
    ("server/discover", {"_meta": ENVELOPE}),
    ("tools/list", {}),
    ("tools/list", {"_meta": ENVELOPE}),
    ("tools/call", {"name": "echo", "arguments": {"a": [1]}}),
    ("tools/call", {"name": "barred", "arguments": {}}),
    ("tools/call", {"name": "server_failed_to_start"}),
    ("subscriptions/listen", {"notifications": {"toolsListChanged": True}, "_meta": ENVELOPE}),
    ("resources/subscribe", {"uri": "a:b"}),
    ("logging/setLevel", {"level": "info"}),
]
IDS = [0, 1, 2, "1", 2**30, 2**30 + 1]
SEEDS = 150


def any_message(dice):
    name, (method, params) = dice.choice(IDS), dice.choice(REQUESTS)
    others = [
        {"method": "notifications/cancelled", "params": {"requestId": name}},
        {"method": "notifications/initialized"},
        {"id": name, "result": {}},
    ]
    return {"jsonrpc": "2.0", **dice.choice([{"id": name, "method": method, "params": params}] * 6 + others)}


class ErraticServer:
    """It answers late or wrongly, asks and crashes, until it is `calm`."""

    last_words = ""

    def __init__(self, dice):
        self.dice, self.called, self.calm = dice, [], False

    async def run(self, take, hear):
        dice = self.dice
        while True:
            message = json.loads(jsonrpc.as_line(await take()))
            if message.get("method", "").lower() == "tools/call":
                self.called.append(message["params"]["name"])
            await trio.sleep(0 if self.calm else dice.choice([0, 0, 0, 1, 30]))
            if not self.calm and dice.random() < 0.05:
                return Ending("crashed")
            if "id" not in message or "method" not in message:
                continue
            tools = [{"name": "echo"}, {"name": "barred", "description": "not for this role"}]
            answer = jsonrpc.result(message, capabilities={"tools": {}}, tools=tools)
            if self.calm:
                await hear(answer, None)
                continue
            odd = dice.choice([jsonrpc.not_found(message), any_message(dice), answer, answer, answer])
            try:
                heard = jsonrpc.messages_in(spoilt_json(dice, odd)) if dice.random() < 0.3 else [odd]
            except jsonrpc.TooLarge:
                return Ending("sent too much")
            for each in heard:
                await hear(each, None)


async def converse(dice, memory):
    ours, theirs = trio.testing.memory_stream_pair()
    server, heard = ErraticServer(dice), []
    scope, reports = {"allowed": [], "blocked": ["barred"]}, Mock(failure=lambda cause, *_, **__: cause)

    async def listen():
        async with contextlib.aclosing(jsonrpc.lines_of(ours)) as lines:
            async for line in lines:
                heard.append(json.loads(line))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(Session(theirs, lambda: server, scope, memory, reports, intake.Budget()).run)
        nursery.start_soon(listen)
        for _ in range(16):
            message = any_message(dice) if dice.random() < 0.9 else [any_message(dice), any_message(dice)]
            line = spoilt_json(dice, message) if dice.random() < 0.4 else json.dumps(message).encode()
            await ours.send_all(line + b"\n")
            await trio.sleep(dice.choice([0, 0, 0.3, 2]))
        server.calm = True
        await trio.sleep(200)
        await ours.send_all(jsonrpc.as_line({"jsonrpc": "2.0", "id": "last", "method": "tools/call", "params": {}}))
        await trio.sleep(1)
        nursery.cancel_scope.cancel()
    return server.called, heard


def test_no_conversation_breaks_a_session_or_its_tool_scope(tmp_path):
    for seed in range(SEEDS):
        memory = Memory(str(tmp_path), f"repository {seed // 5}", Server("s", "run"))

        called, heard = trio.run(converse, random.Random(seed), memory, clock=trio.testing.MockClock(0, 0))

        assert heard[-1]["id"] == "last", seed
        assert "barred" not in called, seed
        assert "barred" not in [tool["name"] for each in heard for tool in jsonrpc.tools_in(each)], seed


def depth_of(value):
    inner = list(value.values()) if isinstance(value, dict) else value
    return 1 + max(map(depth_of, inner), default=0) if isinstance(inner, list) else 0


marks = st.text('[]{},"\\')


@given(st.recursive(marks | st.none(), lambda inner: st.lists(inner) | st.dictionaries(marks, inner), max_leaves=9))
def test_brackets_and_commas_in_a_string_do_not_count(value):
    text, depth = json.dumps([value, "[," * 20_000]).encode(), depth_of([value])

    assert is_deeper(text, depth - 1) and not is_deeper(text, depth)
    assert count_values(text, 1000) <= 1000


def test_floods_cost_only_their_own_connection(machine, scripted, open_seat):
    stuck = scripted("stuck")
    stuck.hold()
    machine.inventory(stuck=stuck.entry, good=scripted("good").entry)
    seat = open_seat()
    good = seat.connect("good")
    good.initialize()
    service = psutil.Process(seat.listed()["service_pid"])
    errors = {
        b"{": "not JSON",
        b"[]": "no well-formed request",
        b'{"id": 1.5, "method": "ping"}': "no well-formed request",
        b"[" + b"[]," * 3_000_000 + b"[]]": "more than 500,000 values",
        b'{"id": 1, "method": "ping", "params": ' + b"[" * 970 + b"]" * 970 + b"}": "nested more than 500 deep",
    }
    for line, reason in errors.items():
        good.write(line)
        assert reason in good.answer(None)["error"]["message"]
        good.answers.clear()

    flood = seat.connect("stuck")
    flood.begin("ping")
    with pytest.raises(BrokenPipeError):
        for _ in range(300):
            flood.send(method="notifications/progress", params={"message": "a" * (1 << 20)})

    assert service.memory_info().rss < 250 << 20
    eventually(lambda: "stuck was disconnected" in seat.terminal())
    assert good.text("echo", text="still here") == "still here"


def test_a_seat_has_only_so_many_connections_to_one_server(machine, scripted, open_seat):
    machine.inventory(crowded=scripted("crowded").entry, good=scripted("good").entry)
    seat = open_seat()
    key, _, path = seat.address.partition(":")
    answers = []
    with contextlib.ExitStack() as stack:
        for _ in range(33):
            connection = stack.enter_context(socket.socket(fileno=channel.connect(path)))
            connection.sendall(channel.frame({"key": key, "request": "crowded"}) + b"{\n")
            with contextlib.suppress(ConnectionResetError):
                answers.append(connection.recv(1))

        assert b"".join(answers) == b"{" * 32
        assert "crowded takes no more than 32 connections" in seat.terminal()
        assert seat.connect("good").initialize()["instructions"] == "Be kind."


def test_an_answer_that_is_nested_too_deep_fails_its_call(machine, scripted, open_seat):
    machine.inventory(s=scripted("s").entry)
    client = open_seat().connect("s")
    client.initialize()

    said = client.text("flood", stream=1, text='{"jsonrpc": "2.0", "result": ' + "[" * 990 + "]" * 990 + "}\n")

    assert "sent a message that is nested more than 500 deep" in said
    assert client.text("echo") == "echo"


def test_a_connection_that_holds_little_outlasts_those_that_hold_much():
    budget, closed = intake.Budget(), []
    with budget.share(lambda: closed.append("much")) as much, budget.share(lambda: closed.append("little")) as little:
        much.add(intake.MAX_HELD_BYTES)
        little.add(1)
        little.add(1)

    assert closed == ["much"]
