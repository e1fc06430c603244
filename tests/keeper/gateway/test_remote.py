"""Remote servers that refuse, redirect and cut their streams."""

import json
import ssl

import pytest

from tests.rig import marker_mcp
from tests.rig.mock_model import Handler, MockModel, Reply
from tests.rig.remote_mcp import mcp_reply

TOKEN = "Bearer open-sesame"


class Redirecting(Handler):
    def end_headers(self):
        self.send_header("Location", self.server.elsewhere)
        super().end_headers()


class Remote(MockModel):
    """Each path is a server with another habit."""

    elsewhere = ""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = Redirecting

    def answer(self, path, body):
        if path.startswith("/locked"):
            return Reply("text/plain", f"bad token {TOKEN}", 401)
        if path == "/moved":
            return Reply("text/plain", "", 307)
        if path == "/sse":
            return Reply("text/event-stream", f"event: endpoint\ndata: {self.elsewhere}\n\n")
        if path == "/cut" and body.get("method") == "tools/call":
            self.cut = {"jsonrpc": "2.0", "id": body["id"], **marker_mcp.answer("tools/call", {}, "")}
            return Reply("text/event-stream", "id: 7\nretry: 10\ndata:\n\n")
        if not body and "7" in [request["headers"].get("last-event-id") for request in self.requests]:
            lines = json.dumps(self.cut, indent=1).splitlines()
            return Reply("text/event-stream", "".join(f"data: {line}\r\n" for line in lines) + "\r\n")
        return mcp_reply(body, "ping")


@pytest.fixture
def remote():
    with Remote() as server:
        yield server


def test_refusals_are_reported_and_headers_go_to_no_other_host(machine, open_seat, remote, model):
    remote.elsewhere = f"{model.url}/mcp"
    causes = {
        "locked?key=private-key": "answered HTTP 401; check its headers",
        "moved": "answered HTTP 307",
        "sse": "named an endpoint on another host",
    }
    entries = {
        path.partition("?")[0]: {"url": f"{remote.url}/{path}", "headers": {"Authorization": TOKEN}}
        for path in (*causes, "cut")
    }
    machine.inventory(**entries | {"sse": entries["sse"] | {"type": "sse"}})
    seat = open_seat()

    for path, cause in causes.items():
        assert cause in seat.connect(path.partition("?")[0]).initialize()["instructions"]
    client = seat.connect("cut")
    client.initialize()

    assert client.text("ping") == "pong"
    assert model.requests == []
    assert {request["headers"]["authorization"] for request in remote.requests} == {TOKEN}
    assert remote.requests[-1]["headers"]["mcp-protocol-version"] == "2025-11-25"
    told = json.dumps(machine.audit()) + seat.terminal()
    assert "sesame" not in told
    assert "private-key" not in told


def test_a_certificate_is_checked_and_a_companys_authority_is_trusted(machine, open_seat, install):
    install("openssl")
    certificate, key = machine.root / "certificate.pem", machine.root / "key.pem"
    made = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key, "-out", certificate]
    machine.run("openssl", "req", "-x509", *made, "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    remote = Remote()
    remote.socket = context.wrap_socket(remote.socket, server_side=True)
    machine.inventory(s={"url": f"https://127.0.0.1:{remote.server_port}/mcp", "auth": "none"})

    with remote:
        seat = open_seat()
        assert "certificate that is not trusted" in seat.connect("s").initialize()["instructions"]
        seat.end()
        client = open_seat(NODE_EXTRA_CA_CERTS=certificate).connect("s")
        client.initialize()
        assert client.tools() == ["ping"]
