"""Servers that fail, crash, hang and babble."""

import contextlib
import json

import jsonschema
import psutil
import pytest

from policies.mcp.servers import Server
from supervisor.keeper.gateway.reports import without_secrets
from tests.rig.machine import ROOT, eventually

STAND_IN = "server_failed_to_start"


def processes_in(machine):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("RIG_SERVER") == str(machine.root) and process.status() != "zombie":
                found.append(process)
    return found


def test_a_failed_start_reaches_the_user_the_model_and_the_audit_without_secrets(machine, scripted, open_seat):
    server = scripted("s", failure="first line\nthe key {KEY} was refused")
    machine.inventory(s=server.entry | {"env": {"KEY": "open sesame"}}, gone={"command": "no-such-program"})
    seat = open_seat()
    client, told = seat.connect("s"), "the key *** was refused"

    assert "error" in client.discover()
    assert told in client.initialize()["instructions"]
    (tool,) = client.ask("tools/list")["tools"]
    assert tool["name"] == STAND_IN
    assert told in tool["description"]
    (record,) = machine.audit("mcp-failure")
    jsonschema.validate(record, json.loads((ROOT / "docs/schemas/audit.json").read_text()))
    assert (record["server"], record["reason"], record["stderr"]) == (
        "s",
        "exited with status 1",
        f"first line\n{told}",
    )
    assert f"warning: the MCP server s exited with status 1 ({told})" in seat.terminal()
    assert "s (failed: exited with status 1, 1 failure)" in machine.acompose("ps").stdout
    assert "No such file or directory" in seat.connect("gone").initialize()["instructions"]

    assert client.call(STAND_IN)["isError"]
    server.does()
    assert "is running now, with these tools: echo" in client.text(STAND_IN)
    client.hears("notifications/tools/list_changed")
    assert client.tools() == ["echo"]


@pytest.mark.parametrize(
    "value",
    [
        "Bearer sw0rd/fish",
        "postgres://me:sw0rd%2Ffish@db.test/app",
        "Server=db;Password=sw0rd/fish;Pooling=true",
        '{"Authorization": "Bearer sw0rd/fish", "Version": "2"}',
        '{"user": "me", "api_key": "sw0rd/fish"}',
    ],
)
def test_a_secret_that_is_part_of_a_value_is_masked_by_itself(value):
    server = Server("s", "run", env={"LOGIN": value})

    assert without_secrets("db.test refused sw0rd/fish", server, {}) == "db.test refused ***"


def test_a_crashed_server_is_restarted_as_it_was_and_no_call_runs_twice(machine, scripted, open_seat):
    server = scripted("s")
    machine.inventory(s=server.entry)
    client = open_seat().connect("s")
    client.initialize()
    client.ask("logging/setLevel", level="debug")
    client.ask("resources/subscribe", uri="file:///a")

    crash = client.call("crash")

    assert crash["isError"]
    assert "the disk caught fire" in crash["content"][0]["text"]
    assert client.text("echo") == "echo"
    set_up = ["initialize", "notifications/initialized", "logging/setLevel", "resources/subscribe"]
    assert server.methods() == [*set_up, "tools/call"]

    for _ in range(4):
        client.call("crash")
    assert client.text("echo") == "echo"  # a call starts it when nothing else does any more
    assert [each["restarted"] for each in machine.audit("mcp-failure")] == [True, True, True, False, False]


def test_a_remembered_server_that_no_longer_starts_says_so_when_called(machine, scripted, open_seat):
    server = scripted("s")
    machine.inventory(s=server.entry)
    seat = open_seat()
    first = seat.connect("s")
    first.initialize()
    first.tools()

    server.does(failure="no database")
    server.hold()
    client = seat.connect("s")
    client.initialize()
    assert client.tools() == ["echo"]
    server.release()

    assert "no database" in client.text("echo")
    assert "no database" in seat.connect("s").initialize()["instructions"]


def test_bad_servers_harm_no_other(machine, scripted, open_seat):
    junk = 'Welcome!\n{"level": "info"}\n[1]\n{"jsonrpc": "2.0", "id": [], "method": 3}\n'
    junk += '{"jsonrpc": "2.0", "id": 9, "result": 1}\n'
    entry = scripted("s", banner=junk + "[" * 100_000 + "\n").entry
    machine.inventory(**dict.fromkeys(("good", "hung", "stderr", "stdout", "endless"), entry))
    seat = open_seat()
    clients = {name: seat.connect(name) for name in ("good", "hung", "stderr", "stdout", "endless")}
    for client in clients.values():
        client.initialize()

    clients["hung"].begin("tools/call", name="hang")
    clients["hung"].begin("tools/call", name="echo", arguments={"text": "x" * 1_000_000})  # more than a pipe holds
    clients["stderr"].begin("tools/call", name="flood", arguments={"stream": 2, "text": "noise\n"})
    clients["stdout"].begin("tools/call", name="flood", arguments={"stream": 1, "text": "{noise\n"})
    endless = clients["endless"].text("flood", stream=1, text="x" * 100)

    assert "sent a message of more than 64 MB" in endless
    assert [clients["good"].text("echo", text=str(number)) for number in range(50)] == list(map(str, range(50)))
    assert clients["good"].heard == []
    seat.end()


@pytest.mark.parametrize("flags", [(), ("--sandbox", "off")])
def test_no_server_outlives_its_seat(machine, scripted, launch, flags):
    machine.inventory(s=scripted("s").entry | {"env": {"RIG_SERVER": str(machine.root)}})

    with launch("s", *flags) as client:
        client.initialize()
        client.begin("tools/call", name="hang", arguments={"detach": True})
        client.hears("notifications/message")
        assert len(processes_in(machine)) >= 2
        client.process.kill()

    eventually(lambda: not processes_in(machine))
    assert [record["outcome"] for record in machine.audit("mcp-call")] == ["cancelled"]


def test_no_server_outlives_a_killed_service_and_a_new_connection_works(machine, scripted, open_seat):
    machine.inventory(s=scripted("s").entry | {"env": {"RIG_SERVER": str(machine.root)}})
    seat = open_seat()
    client = seat.connect("s")
    client.initialize()
    client.begin("tools/call", name="hang")
    client.hears("notifications/message")

    psutil.Process(eventually(lambda: seat.listed()["service_pid"])).kill()

    eventually(lambda: not processes_in(machine))
    again = seat.connect("s")
    again.initialize()
    assert again.text("echo") == "echo"
