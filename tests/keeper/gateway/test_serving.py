"""Who can connect, which tools they get, and what is recorded."""

import json

import psutil
import pytest

from tests.rig.machine import eventually
from tests.rig.mcp_client import Client


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_a_seat_and_a_seat_nested_in_it_are_served(machine, scripted, launch, mode):
    machine.inventory(s=scripted("s").entry)
    nesting = "#!/bin/sh\nexec acompose operator claude s\n"
    machine.write(machine.bin / "codex", nesting, 0o755)

    with Client(machine, "acompose", "--sandbox", mode, "engineer", "codex", "exec", "hi") as client:
        client.initialize()
        assert client.text("echo") == "echo"

    outer, nested = machine.audit("launch")
    assert [record["launch_id"] for record in machine.audit("mcp-call")] == [nested["launch_id"]]
    assert "saved_files" not in machine.ended(outer["launch_id"])


def test_only_the_seats_key_opens_only_the_roles_servers(machine, scripted, open_seat):
    server = scripted("s")
    machine.inventory(s=server.entry, other=server.entry | {"x-aos": {"roles": ["writer"]}})
    seat = open_seat()

    for client in (seat.connect("s", f"wrong:{seat.address.partition(':')[2]}"), seat.connect("other")):
        assert client.process.wait(30) is not None
    seat.end()

    assert server.got() == []
    assert list(machine.state.glob("secrets/control/*")) == []


def test_a_role_with_no_servers_has_no_gateway_and_no_service(machine, open_seat, keepers):
    machine.inventory()

    seat = open_seat()

    assert seat.address == ""
    assert len(keepers.on_duty().children()) == 1  # its standby


def test_the_tool_scope_holds_on_listing_and_calling_and_calls_are_recorded(machine, scripted, open_seat):
    server = scripted("s", tools=["echo", "fail", "delete"])
    machine.inventory(s=server.entry | {"blockedTools": ["delete"]})
    seat = open_seat()
    live = seat.connect("s")
    live.initialize()
    assert live.tools() == ["echo", "fail"]
    server.hold()
    client = seat.connect("s")
    client.initialize()
    assert client.tools() == ["echo", "fail"]
    server.release()

    for name in ("delete", "DELETE", "delete ", ["delete"]):
        assert "may not use that tool" in client.call(name)["error"]["message"]
    for number, members in enumerate(
        (
            '"method": "tools/call", "params": {"name": "echo", "Name": "delete"}',
            '"method": "ping", "Method": "tools/call", "params": {"name": "delete"}',
            '"method": "tools/call", "params": {"name": "echo", "name": "delete"}',
        ),
        100,
    ):
        client.write(f'[{{"jsonrpc": "2.0", "id": {number}, {members}}}]'.encode())
        assert "error" in client.answer(number)
    client.send(method="tools/call", params={"name": "delete"})
    assert "error" in client.answer(None)
    assert client.text("echo", text="private words") == "private words"
    assert client.call("fail")["isError"]

    assert "delete" not in json.dumps(server.got()).lower()
    assert "private words" not in json.dumps(machine.audit())
    summary = machine.json("audit", "summary", "--json")
    assert summary["call_outcomes"] == {"denied": 5, "ok": 1, "error": 1}
    assert summary["tool_calls"]["s/delete"] == 2
    assert "s/echo  ok after" in machine.acompose("audit", "--event", "mcp-call").stdout
    health = {"name": "s", "state": "up", "calls": 7, "failures": 0, "last_failure": None}
    assert seat.listed()["service"]["servers"] == [health]


def test_the_service_stays_small_with_ten_servers(machine, scripted, open_seat, model):
    entry = scripted("s").entry
    machine.inventory(
        **{f"s{number}": entry for number in range(9)}, remote={"url": f"{model.url}/mcp", "auth": "none"}
    )
    seat = open_seat()

    for name in (*(f"s{number}" for number in range(9)), "remote"):
        seat.connect(name).initialize()

    assert model.requests
    assert psutil.Process(eventually(lambda: seat.listed()["service_pid"])).memory_info().rss < 60 << 20
