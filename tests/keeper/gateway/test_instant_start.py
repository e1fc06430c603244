"""A server that is held at its start shows which answers came from the memory."""

import json
import os

import pytest

from tests.rig.harnesses import AGENTS, driver
from tests.rig.machine import eventually
from tests.rig.mcp_client import ENVELOPE, META

CHANGED = "notifications/tools/list_changed"


def open_as_a_harness_does(client):
    if "error" in client.discover():
        client.initialize()
    return client.tools()


def test_the_lists_come_at_once_in_any_worktree_and_a_call_waits(machine, scripted, launch):
    server = scripted("s")
    machine.inventory(s=server.entry)
    with launch("s") as client:
        assert open_as_a_harness_does(client) == ["echo"]
    machine.run("git", "commit", "--quiet", "--allow-empty", "-m", "Start")
    machine.run("git", "worktree", "add", "--quiet", worktree := machine.path("~/other"))

    server.hold()
    with launch("s", "--sandbox", "off", cwd=worktree) as client:
        assert open_as_a_harness_does(client) == ["echo"]
        withdrawn, call = (client.begin("tools/call", name=name) for name in ("crash", "echo"))
        client.send(method="notifications/cancelled", params={"requestId": withdrawn})
        eventually(lambda: machine.audit("mcp-call"))
        server.release()

        assert client.answer(call)["content"][0]["text"] == "echo"
        assert client.heard == []
    assert server.methods() == ["initialize", "notifications/initialized", "tools/list", "tools/call"]
    assert {type(each["id"]) for each in server.got() if "id" in each} == {int}  # as the harness's own are
    assert [(each["tool"], each["outcome"]) for each in machine.audit("mcp-call")] == [
        ("crash", "cancelled"),
        ("echo", "ok"),
    ]


@pytest.mark.parametrize("probe", ["refuse", "answer"])
def test_a_list_that_has_changed_is_announced_and_replaces_the_memory(machine, scripted, open_seat, probe):
    server = scripted("s", probe=probe)
    machine.inventory(s=server.entry)
    seat = open_seat()
    assert open_as_a_harness_does(seat.connect("s")) == ["echo"]

    server.does(probe=probe, tools=["new"])
    server.hold()
    client = seat.connect("s")
    handshake = client.discover() if probe == "answer" else client.initialize()
    if probe == "answer":  # the server has no subscriptions, so this one is the gateway's
        subscription = client.begin("subscriptions/listen", notifications={"toolsListChanged": True})
        client.hears("notifications/subscriptions/acknowledged")
    assert handshake["capabilities"] == {"tools": {"listChanged": True}}
    assert client.tools() == ["echo"]
    server.release()

    announcement = client.hears(CHANGED)
    assert client.tools() == ["new"]
    if probe == "answer":
        assert announcement["params"]["_meta"] == {f"{META}subscriptionId": subscription}
        assert subscription not in client.answers
    server.hold()
    assert open_as_a_harness_does(seat.connect("s")) == ["new"]


def test_a_changed_definition_or_client_gets_no_remembered_list(machine, scripted, launch):
    server = scripted("s", tools=["first"])
    machine.inventory(s=server.entry | {"env": {"TOKEN": "${TOKEN}"}})
    with launch("s", "--sandbox", "off", env={"TOKEN": "one"}) as client:
        client.initialize()
        assert client.tools() == ["first"]

    for tools, token, options in ((["second"], "two", {}), (["third"], "one", {"capabilities": {}})):
        server.does(tools=tools)
        with launch("s", "--sandbox", "off", env={"TOKEN": token}) as client:
            handshake = client.initialize(**options)
            assert handshake["capabilities"] == {"tools": {}}  # a remembered one announces changes
            assert client.tools() == tools


def test_gc_keeps_answers_until_they_have_long_been_unused(machine, scripted):
    machine.inventory(old=scripted("old").entry, new=scripted("new").entry)
    machine.acompose("mcp", "try")
    old, new = machine.state.glob("mcp/answers/*")
    os.utime(old, (0, 0))

    machine.acompose("gc")

    assert list(machine.state.glob("mcp/answers/*")) == [new]


def test_a_server_that_exits_when_probed_works_and_is_not_probed_again(machine, scripted, open_seat):
    server = scripted("s", probe="exit")
    machine.inventory(s=server.entry)
    seat = open_seat()

    for _ in range(2):
        client = seat.connect("s")
        assert open_as_a_harness_does(client) == ["echo"]
        assert client.text("echo") == "echo"

    assert [each["method"] for each in server.got()].count("server/discover") == 1
    assert machine.audit("mcp-failure") == []


def test_a_slow_server_works_for_a_harness_that_has_given_up_on_its_probe(machine, scripted, open_seat):
    server = scripted("s", probe="answer")
    machine.inventory(s=server.entry)
    server.hold()
    client = open_seat().connect("s")
    probe = client.begin("server/discover", _meta=ENVELOPE)
    handshake = client.begin("initialize", protocolVersion="2025-11-25", capabilities={})
    client.write(b"not json")
    client.answer(None)  # so the gateway has read both
    server.release()

    assert client.answer(handshake)["instructions"] == "Be kind."
    assert client.tools() == ["echo"]
    assert probe not in client.answers
    assert machine.audit("mcp-failure") == []


def test_the_user_hears_of_a_change_that_the_harness_cannot_load(machine, scripted, open_seat):
    server = scripted("s")
    machine.inventory(s=server.entry)
    seat = open_seat()
    seat.connect("s").initialize()

    server.does(instructions="Be brief.")

    assert seat.connect("s").initialize()["instructions"] == "Be kind."
    eventually(lambda: "MCP server s has changed since the harness loaded it" in seat.terminal())
    assert seat.connect("s").initialize()["instructions"] == "Be brief."


@pytest.mark.harness
@pytest.mark.parametrize("name", AGENTS)
def test_a_harness_has_the_tools_of_a_tried_server_before_that_is_up(machine, model, install, scripted, name):
    (machine.bin / "claude").unlink()
    install(name)
    driver(name).configure(machine, model)
    server = scripted("s", tools=["remembered_tool"])
    machine.inventory(s=server.entry)
    machine.acompose("mcp", "try", "s")
    server.hold()
    machine.path("s.log").unlink()
    # A second turn keeps the seat until the gateway has started the server.
    model.script.append(driver(name).shell_call("until [ -e s.log ]; do sleep 0.05; done"))

    machine.acompose("engineer", name, *driver(name).UNCONFINED, *driver(name).headless("hello"))

    assert "remembered_tool" in model.heard()
    assert server.methods() == []
    machine.ended()


@pytest.mark.harness
@pytest.mark.parametrize("name", ["codex"])
def test_codex_waits_for_a_server_never_seen_unless_the_user_has_set_its_wait(machine, model, rig, scripted):
    server = scripted("s", tools=["late_tool"], seconds_to_start=3)
    machine.inventory(s=server.entry)

    machine.acompose("engineer", "codex", "exec", "hello")

    assert "late_tool" in json.dumps(model.requests[0]["body"])
    machine.ended()

    rig.configure(machine, model, mcp_optional_startup_grace_ms=1)
    machine.inventory(s=server.entry | {"env": {"MODE": "other"}})
    server.hold()

    machine.acompose("engineer", "codex", "exec", "hello")

    machine.ended()
    assert machine.audit("mcp-failure") == []  # as there would be, had Codex waited until its timeout
