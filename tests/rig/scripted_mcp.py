"""A stdio MCP server that behaves, or misbehaves, as a JSON file says at its start.

Usage: scripted_mcp.py NAME. It reads NAME.json, waits while NAME.held exists, and logs what it gets to NAME.log.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

NAME = sys.argv[1]
SCRIPT = json.loads(Path(f"{NAME}.json").read_text())


def log(entry):
    with open(f"{NAME}.log", "a") as file:
        print(json.dumps(entry), file=file)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(tool, arguments):
    if tool == "crash":
        sys.exit("the disk caught fire")
    if tool == "hang":
        subprocess.Popen(["sleep", "600"], start_new_session=arguments.get("detach", False))
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        send(method="notifications/message", params={"level": "info", "data": "hanging"})
        time.sleep(600)
    while tool == "flood":
        os.write(arguments["stream"], arguments["text"].encode() * 1000)
    return {"content": [{"type": "text", "text": arguments.get("text", tool)}], "isError": tool == "fail"}


def answer(method, params):
    handshake = {"capabilities": {"tools": {}}, "instructions": SCRIPT.get("instructions", "Be kind.")}
    if method == "initialize" and SCRIPT.get("was_probed"):
        return None
    if method == "initialize":
        return handshake | {"protocolVersion": params["protocolVersion"], "serverInfo": {"name": "s", "version": "1"}}
    if method == "server/discover" and SCRIPT.get("probe") == "answer":
        SCRIPT["was_probed"] = True  # as the MCP library's servers do, it then keeps to the newer version
        return handshake | {"supportedVersions": ["2026-07-28"]}
    if method == "server/discover" and SCRIPT.get("probe") == "exit":
        sys.exit("expected initialize")
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in SCRIPT.get("tools", ["echo"])]}
    if method == "tools/call":
        return call(params["name"], params.get("arguments", {}))
    return {} if method in ("ping", "logging/setLevel", "resources/subscribe") else None


log({"method": "start"})
while os.path.exists(f"{NAME}.held"):
    time.sleep(0.01)
time.sleep(SCRIPT.get("seconds_to_start", 0))
if "failure" in SCRIPT:
    sys.exit(SCRIPT["failure"].format_map(os.environ))
print(SCRIPT.get("banner", ""), end="", flush=True)
for line in sys.stdin:
    log(request := json.loads(line))
    if "id" in request and "method" in request:
        result = answer(request["method"], request.get("params", {}))
        if result and "io.modelcontextprotocol/protocolVersion" in line:
            result |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        send(
            id=request["id"], **({"error": {"code": -32601, "message": "no"}} if result is None else {"result": result})
        )
