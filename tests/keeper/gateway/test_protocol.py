"""Real servers, directly and through the gateway, over each transport."""

import contextlib
import json
import re
import subprocess
import sys

from tests.rig.machine import ROOT, TOOLS, eventually
from tests.rig.mcp_client import CAPABILITIES, META, Client

EVERYTHING = (TOOLS / "mcp-server-everything").resolve()
# It would listen on every address, at a fixed port.
ON_A_FREE_LOOPBACK_PORT = """
const { Server } = require("node:net"), listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, +process.env.PORT, "127.0.0.1", () => console.log(this.address().port));
};
"""
CLOCK = re.compile(
    r"\d{1,2}:\d\d:\d\d(\\u202f| )?([AP]M)?|\d{4}-\d\d-\d\dT[\d:.]+Z|[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{32}"
)
DOCUMENT = "demo://resource/static/document/architecture.md"
CALLS = {
    "echo": {"message": 'a "large" text \u2028 é 🙂 \ud83d \n' * 90_000},
    "get-sum": {"a": 0.1, "b": 2**53},
    "get-tiny-image": {},
    "get-annotated-message": {"messageType": "error", "includeImage": True},
    "get-resource-links": {"count": 2},
    "get-resource-reference": {"resourceType": "Text", "resourceId": 1},
    "get-structured-content": {"location": "Chicago"},
    "gzip-file-as-resource": {"name": "a.gz", "data": "data:text/plain,abc", "outputType": "resource"},
    "get-roots-list": {},
    "trigger-sampling-request": {"prompt": "hello"},
    "trigger-elicitation-request": {},
    "no-such-tool": {},
}


@contextlib.contextmanager
def listening(machine, *argv, **env):
    """Run a server that prints its port."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(machine.command(argv), env=machine.environment(env), **options) as process:
        try:
            yield next(int(line) for line in process.stdout if line.strip().isdigit())
        finally:
            process.kill()


def everything_over_http(machine, transport, port=0):
    preload = machine.write("loopback.cjs", ON_A_FREE_LOOPBACK_PORT)
    return listening(machine, "node", "--require", preload, EVERYTHING, transport, PORT=port)


def tour(client):
    """Use every feature, and return all that was answered and asked."""
    seen = {"handshake": client.initialize(), "ping": client.ask("ping")}
    eventually(lambda: "get-roots-list" in client.tools())  # it adds the tools that need our capabilities a bit later
    for method in ("tools/list", "prompts/list", "resources/list", "resources/templates/list"):
        seen[method] = client.ask(method)
    seen |= {tool: client.call(tool, **arguments) for tool, arguments in CALLS.items()}
    seen["prompt"] = client.ask("prompts/get", name="args-prompt", arguments={"city": "Oslo"})
    reference, argument = {"type": "ref/prompt", "name": "completable-prompt"}, {"name": "department", "value": "E"}
    seen["completion"] = client.ask("completion/complete", ref=reference, argument=argument)
    seen["resource"] = client.ask("resources/read", uri=DOCUMENT)
    seen["blob"] = client.ask("resources/read", uri="demo://resource/session/a.gz")
    seen["unknown"] = client.ask("no/such-method") | {"id": None}

    slow = {"name": "trigger-long-running-operation", "arguments": {"duration": 0.2, "steps": 2}}
    withdrawn = client.begin("tools/call", **slow | {"arguments": {"duration": 60, "steps": 1}})
    seen["slow"] = client.ask("tools/call", **slow, _meta={"progressToken": "p"})
    client.send(method="notifications/cancelled", params={"requestId": withdrawn})
    seen["level"] = client.ask("logging/setLevel", level="debug")
    seen["subscribe"] = client.ask("resources/subscribe", uri=DOCUMENT)
    client.call("toggle-subscriber-updates")
    seen["update"] = client.hears("notifications/resources/updated")
    client.call("toggle-subscriber-updates")
    seen["unsubscribe"] = client.ask("resources/unsubscribe", uri=DOCUMENT)
    task = client.ask("tools/call", name="simulate-research-query", arguments={"topic": "t"}, task={"ttl": 60000})
    seen["task"] = client.ask("tasks/cancel", taskId=task["task"]["taskId"])["status"]
    for method in ("notifications/progress", "sampling/createMessage", "elicitation/create", "notifications/message"):
        client.hears(method)
        seen[method] = [each["params"] for each in client.heard if each["method"] == method][
            : 1 + ("progress" in method)
        ]
    assert withdrawn not in client.answers
    return json.loads(CLOCK.sub("", json.dumps(seen)))


def test_everything_answers_the_same_through_the_gateway_over_each_transport(machine, install, open_seat):
    install("mcp-server-everything")
    with Client(machine, "node", EVERYTHING) as client:
        direct = tour(client)
        client.process.kill()
    assert [name for name, answer in direct.items() if "error" in answer or "'isError': True" in str(answer)] == [
        "no-such-tool",
        "unknown",
    ]

    with everything_over_http(machine, "streamableHttp") as port, everything_over_http(machine, "sse") as older:
        machine.inventory(
            local={"command": "node", "args": [str(EVERYTHING)]},
            http={"url": f"http://127.0.0.1:{port}/mcp", "auth": "none"},
            sse={"url": f"http://127.0.0.1:{older}/sse", "auth": "none", "type": "sse"},
            unmarked={"url": f"http://127.0.0.1:{older}/sse", "auth": "none"},
        )
        seat = open_seat()
        for name in ("local", "local", "http", "sse", "unmarked"):  # the second begins from the memory
            client = seat.connect(name)
            assert "error" in client.discover()
            assert tour(client) == direct, name
        for version in ("2024-11-05", "2025-03-26", "2025-06-18"):
            client = seat.connect("http")
            assert client.initialize(version, CAPABILITIES)["protocolVersion"] == version
            assert client.text("echo", message=version) == f"Echo: {version}"
        assert machine.audit("mcp-failure") == []
        seat.end()


def test_a_remote_server_that_was_restarted_gets_a_new_session(machine, install, open_seat):
    install("mcp-server-everything")
    with everything_over_http(machine, "streamableHttp") as port:
        machine.inventory(s={"url": f"http://127.0.0.1:{port}/mcp", "auth": "none"})
        client = open_seat().connect("s")
        client.initialize()
        assert client.text("echo", message="one") == "Echo: one"

    assert "could not be reached" in client.call("echo", message="two")["error"]["message"]
    with everything_over_http(machine, "streamableHttp", port):
        assert client.text("echo", message="three") == "Echo: three"


def test_the_version_without_a_handshake_passes_over_http(machine, open_seat):
    with listening(machine, sys.executable, ROOT / "tests/rig/sdk_mcp.py") as port:
        machine.inventory(
            s={"url": f"http://127.0.0.1:{port}/mcp/", "auth": "none"}
        )  # it redirects to the address without the slash
        seat = open_seat()
        for count in (1, 2):  # the second begins from the memory
            client = seat.connect("s")
            assert "2026-07-28" in client.discover()["supportedVersions"]
            subscription = client.begin("subscriptions/listen", notifications={"toolsListChanged": True})
            client.hears("notifications/subscriptions/acknowledged")
            assert "greet" in client.tools()

            assert client.text("greet", region=" Zürich") == "hello  Zürich"
            call = client.begin("tools/call", name="wait", _meta={"progressToken": 1})
            client.hears("notifications/progress")
            client.send(method="notifications/cancelled", params={"requestId": call})
            eventually(lambda client=client, count=count: client.text("cancellations") == str(count))
            client.call("grow")
            assert (
                client.hears("notifications/tools/list_changed")["params"]["_meta"][f"{META}subscriptionId"]
                == subscription
            )
            assert [each["method"] for each in client.heard].count("notifications/subscriptions/acknowledged") == 1
        seat.end()
