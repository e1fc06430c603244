import json
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx2
import pytest

from harness_adapters.shared.server_script import relayed
from policies.mcp.servers import Server
from tests.rig import goose
from tests.rig.mock_model import Call

# The SDK's own server, on a socket that the test has bound. `modern` refuses the handshake of the older revisions.
SERVER = """
import sys
from typing import Annotated
import uvicorn
from mcp.server.mcpserver import MCPServer
from pydantic import Field
from starlette.responses import Response

server = MCPServer("remote")

@server.tool(structured_output=False)
def say(word: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Word"})], padding: int) -> str:
    return word.upper() + " " * padding

kind, descriptor = sys.argv[1:]
inner = server.sse_app(sse_path="/mcp") if kind == "sse" else server.streamable_http_app()

async def app(scope, receive, send):
    names = dict(scope.get("headers", ()))
    refused = scope["type"] == "http" and (b"mcp-method" in names) != (kind == "modern")
    await (Response(status_code=400) if refused else inner)(scope, receive, send)

uvicorn.run(app, fd=int(descriptor), log_level="critical")
"""


@contextmanager
def remote(kind):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = [sys.executable, "-c", SERVER, kind, str(listener.fileno())]
        with subprocess.Popen(words, pass_fds=[listener.fileno()], stderr=subprocess.DEVNULL) as process:
            try:
                url = f"http://127.0.0.1:{listener.getsockname()[1]}"
                httpx2.get(url, timeout=120, trust_env=False)  # answered once it is up
                yield f"{url}/mcp"
            finally:
                process.kill()


@contextmanager
def relay(url, *requests):
    """The relay, with `requests` waiting for it as it starts."""
    server = relayed(Server("remote", url=url))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([server.command, *server.args], env=server.env, text=True, **pipes) as process:
        try:
            send(process, *requests)
            yield process
        finally:
            process.kill()


def send(process, *messages):
    process.stdin.write("".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages))
    process.stdin.flush()


HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
INITIALIZE = {"id": 1, "method": "initialize", "params": HELLO}


@pytest.mark.harness
@pytest.mark.parametrize(
    ("kind", "keys"),
    [("sse", {"type": "sse"}), ("legacy", {"headers": {"A": "b"}}), ("modern", {"headers": {"A": "b"}})],
)
def test_goose_reaches_a_server_of_each_transport(machine, model, install, kind, keys):
    install("goose")
    goose.configure(machine, model)
    model.script.append(Call("wiki__say", {"word": "answered", "padding": 0}))

    with remote(kind) as url:
        machine.inventory(wiki={"url": url, **keys})
        machine.acompose("engineer", "goose", *goose.headless("hi"))

    assert "ANSWERED" in model.heard()


@pytest.mark.parametrize("kind", ["sse", "legacy"])
def test_a_probe_that_was_given_up_gets_no_answer_and_a_long_result_arrives(kind):
    call = {"id": 2, "method": "tools/call", "params": {"name": "say", "arguments": {"word": "", "padding": 2 << 20}}}

    with remote(kind) as url, relay(url, {"id": 0, "method": "server/discover"}, INITIALIZE) as process:
        greeting = json.loads(process.stdout.readline())
        send(process, {"method": "notifications/initialized"}, call)
        reply = json.loads(process.stdout.readline())

    assert (greeting["id"], reply["id"]) == (1, 2)
    assert len(reply["result"]["content"][0]["text"]) == 2 << 20


def test_it_ends_without_showing_the_address_of_a_server_that_is_not_there(model):
    with relay(f"{model.url}/SECRET", INITIALIZE) as process:
        assert process.wait(120) == 1
        said = process.stdout.read() + process.stderr.read()

    assert "could not be reached" in said and "SECRET" not in said
