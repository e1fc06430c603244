"""A short spell of ordinary work that has to go the same way on every machine and with every install."""

import json
import shlex
import sys

from tests.rig.lived_in import SECRET_FILES, secrets_in
from tests.rig.machine import ROOT

_HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "rig", "version": "1"}}
_MESSAGES = [
    {"id": 1, "method": "initialize", "params": _HELLO},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/call", "params": {"name": "sh", "arguments": {"script": "echo served"}}},
]
# It starts the server from the file that Claude Code would be given, and then runs the script that ends its arguments.
_HARNESS = f"""
import json, os, subprocess, sys
given = next(word for word in sys.argv if word.startswith("--mcp-config")).partition("=")[2]
server = json.load(open(given or sys.argv[sys.argv.index("--mcp-config") + 1]))["mcpServers"]["tool"]
with subprocess.Popen([server["command"], *server["args"]], stdin=-1, stdout=-1, text=True) as connector:
    for message in {_MESSAGES}:
        print(json.dumps({{"jsonrpc": "2.0", **message}}), file=connector.stdin, flush=True)
        answer = "id" in message and json.loads(connector.stdout.readline())
print(answer["result"]["content"][0]["text"], flush=True)
os.execv("/bin/sh", ["sh", "-c", sys.argv[-1]])
"""


def work(machine, look="", python=sys.executable):
    """Call a tool, commit, look for secrets and undo. `look` is more for the seat to run. Returns its `whoami`."""
    server = machine.write("~/servers/shell_mcp.py", (ROOT / "tests/rig/shell_mcp.py").read_text())
    machine.inventory(tool={"command": python, "args": ["-IS", str(server)]})
    machine.write(machine.bin / "claude", f"#!{python} -IS{_HARNESS}", 0o755)
    machine.write("draft", "not committed")
    seat = f"""mkdir -p a b; echo new >a/file; mv a/file b; git add b; git commit -qm Work; git log --format=%s; greet
        acompose whoami --json >b/whoami; rm draft
        {{ cat {" ".join(SECRET_FILES)}; env; echo x >~/Documents/planted; {look or "true"}; }} >&3 2>/dev/null; true"""
    # In one command, since a machine's mounts may last no longer than that.
    script = f"""acompose engineer claude -p {shlex.quote(seat)} 3>seen.log
        cp b/whoami seen.log {machine.root}
        until acompose audit -n 1 --json | grep -q '"exit"'; do sleep 0.2; done
        acompose undo --yes >&2"""

    done = machine.run("sh", "-ec", script)

    assert done.stdout.splitlines() == ["served", "Work", "The user's own hook ran."], done.stderr
    assert secrets_in((machine.root / "seen.log").read_text()) == set()
    assert not machine.path("~/Documents/planted").exists()
    assert machine.read("draft") == "not committed" and not machine.path("b").exists()
    return json.loads((machine.root / "whoami").read_text())
