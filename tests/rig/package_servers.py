"""Real MCP servers that `npx` and `uvx` install and start, with no network.

They come from packages on disk, so they also start where a seat's caches are empty.
"""

import json
import os
import sys

import pytest

from tests.rig.machine import COMMANDS, ROOT, TOOLS

WHEELS = ROOT / ".tools/wheels"
# One of the tools that each server offers.
TOOL_OF = {"everything": "echo", "time": "get_current_time"}


def add_package_servers(machine):
    """Put the servers in the inventory, start each once to warm the user's caches, and return their entries."""
    if not (WHEELS / "installed").exists():
        pytest.fail("the uvx server is not installed; run scripts/install-tools", pytrace=False)
    for name in ("uv", "uvx"):
        (machine.bin / name).unlink(missing_ok=True)
        (machine.bin / name).symlink_to(COMMANDS / name)
    npx = ["--yes", "--offline", "--no-update-notifier", f"file:{_npm_package(machine)}"]
    uvx = ["--offline", "--no-index", f"--find-links={WHEELS}", f"--python={os.path.realpath(sys.executable)}"]
    servers = {
        "everything": {"command": "npx", "args": npx},
        "time": {"command": "uvx", "args": [*uvx, "mcp-server-time"]},
    }
    for server in servers.values():
        machine.run(server["command"], *server["args"])
    machine.inventory(**servers)
    return servers


def _npm_package(machine):
    """A package that runs the pinned server in place: unpacking its thousands of files would take npx seconds."""
    source = machine.root / "package"
    server = json.dumps((TOOLS / "mcp-server-everything").resolve().as_uri())
    machine.write(source / "package.json", {"name": "everything", "version": "1.0.0", "bin": "start.mjs"})
    machine.write(source / "start.mjs", f"#!/usr/bin/env node\nawait import({server});\n", 0o755)
    machine.run("tar", "-czf", machine.bin / "everything.tgz", source.name, cwd=machine.root)
    return machine.bin / "everything.tgz"
