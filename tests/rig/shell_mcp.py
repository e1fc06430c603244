"""A stdio MCP server whose tool `sh` runs a script, so that a test can look at the machine as a server does."""

import json
import subprocess
import sys

TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("sh", "get_page", "delete_page")]


def result_of(method, params):
    if method == "initialize":
        info = {"name": "shell", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/call":
        done = subprocess.run(params["arguments"]["script"], shell=True, input="", capture_output=True, text=True)
        return {"content": [{"type": "text", "text": done.stdout.strip()}]}
    return {"tools": TOOLS} if method == "tools/list" else None


for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = result_of(request["method"], request.get("params"))
        reply = {"error": {"code": -32601, "message": "unknown"}} if result is None else {"result": result}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
