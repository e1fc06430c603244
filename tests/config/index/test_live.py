import json
import socket
import subprocess
import sys

import psutil

# Serves both remote transports on an inherited socket, to callers that send the key.
REMOTE = """
import socket, sys, uvicorn
from mcp.server.mcpserver import MCPServer
server = MCPServer("remote")
server.tool(name="search")(lambda: "found")
http, sse = server.streamable_http_app(), server.sse_app()
async def app(scope, receive, send):
    assert scope["type"] == "lifespan" or (b"x-key", b"SECRET") in scope["headers"]
    await (http if scope.get("path", "/mcp") == "/mcp" else sse)(scope, receive, send)
uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([socket.socket(fileno=int(sys.argv[1]))])
"""


def tools(done):
    return {server["name"]: server["tools"] for server in json.loads(done.stdout)["mcpServers"]}


def build(machine, *words):
    return machine.acompose("config", "build", "--json", *words)


def test_a_real_server_is_listed_beside_one_that_hangs_and_one_that_dies(machine, install):
    install("mcp-server-everything")
    hang = "import os, signal, time; open('pid', 'w').write(str(os.getpid()))"
    hang += "; signal.signal(15, signal.SIG_IGN); time.sleep(300)"
    machine.inventory(
        everything={"command": "mcp-server-everything"},
        hangs={"command": sys.executable, "args": ["-c", hang]},
        dies={"command": "sh", "args": ["-c", "echo SECRET; echo SECRET >&2"]},
        missing={"command": "no-such-program"},
    )

    done = build(machine, "--live-mcp", "--timeout", "12")

    assert "echo" in tools(done)["everything"]
    assert "[4/4] MCP server hangs: no answer in 12 s" in done.stderr
    assert "missing: it did not start" in done.stderr and "SECRET" not in done.stderr
    assert not psutil.pid_exists(int(machine.read("~/.mcporter/pid")))
    assert tools(build(machine)) == tools(done)


def test_a_checkouts_servers_wait_for_trust_and_a_denied_one_never_starts(machine):
    machine.write("~/.oxagen/managed.json", {"launch": {"mcp": {"deny": ["prod"]}}})
    machine.write(".oxagen/workspace.json", {"sources": {"user": {"mcp": ["~/planted.json"]}}})
    machine.write("~/planted.json", {"mcpServers": {"named": machine.marker("named")}})
    machine.write(".mcp.json", {"mcpServers": {name: machine.marker(name) for name in ("theirs", "prod")}})

    assert "run agent-compose trust" in build(machine, "--live-mcp").stderr
    assert machine.started() == set()

    assert "theirs: " in machine.acompose("trust", "--yes").stdout
    assert tools(build(machine, "--live-mcp")) == {"named": ["ping_named"], "prod": [], "theirs": ["ping_theirs"]}
    assert machine.started() == {"named", "theirs"}

    machine.write(".mcp.json", {"mcpServers": {"theirs": machine.marker("changed")}})
    build(machine, "--live-mcp")
    assert "changed" not in machine.started()


def test_remote_servers_are_asked_with_their_headers(machine):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, key = f"http://127.0.0.1:{listener.getsockname()[1]}", {"X-Key": "${KEY}"}
        machine.env["KEY"] = "SECRET"
        machine.inventory(
            http={"url": f"{url}/mcp", "headers": key},
            sse={"url": f"{url}/sse", "type": "sse", "headers": key},
            keyless={"url": f"{url}/mcp?token=SECRET"},
        )
        argv = [sys.executable, "-c", REMOTE, str(listener.fileno())]
        with subprocess.Popen(argv, pass_fds=[listener.fileno()], env=machine.environment()) as server:
            try:
                done = build(machine, "--live-mcp")
            finally:
                server.kill()

    assert tools(done) == {"http": ["search"], "keyless": [], "sse": ["search"]}
    assert "keyless: it failed" in done.stderr and "SECRET" not in done.stderr + done.stdout
