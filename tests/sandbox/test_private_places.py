"""A seat has its own /tmp and /run, and sees of the real ones only what it needs."""

import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.sandbox.probes import python, set_rules, succeeding

# Stand-ins for the services that look names up for their callers, in a /run that only this command sees.
RESOLVERS = ("/run/systemd/resolve/io.systemd.Resolve", "/run/nscd/socket")
WITH_RESOLVERS = f"""
import os, socket, subprocess, sys
held = []
for path in {RESOLVERS}:
    os.makedirs(os.path.dirname(path))
    held.append(socket.create_server(path, family=socket.AF_UNIX))
with open("/run/systemd/resolve/stub-resolv.conf", "w") as file:
    file.write("nameserver 127.0.0.53")
sys.exit(subprocess.call(sys.argv[1:]))
"""


def machine_with_resolvers():
    view = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/run", "--tmpfs", "/etc"]
    for entry in Path("/etc").iterdir():
        if entry.name != "resolv.conf":
            view += ["--symlink", entry.readlink(), entry] if entry.is_symlink() else ["--ro-bind", entry, entry]
    view += ["--symlink", "/run/systemd/resolve/stub-resolv.conf", "/etc/resolv.conf"]
    return [*view, "--", sys.executable, "-ISc", WITH_RESOLVERS]


@pytest.mark.parametrize(("rules", "reached"), [({}, set(RESOLVERS)), ({"network": {"allow": []}}, set())])
def test_no_name_is_looked_up_past_a_limited_network(machine, rules, reached):
    set_rules(machine, **rules)
    probes = {path: python(f"import socket; socket.socket(socket.AF_UNIX).connect({path!r})") for path in RESOLVERS}
    probes["settings"] = "grep nameserver /etc/resolv.conf"

    assert succeeding(machine, probes, around=machine_with_resolvers()) == {"settings", *reached}


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_a_toolchain_beneath_tmp_reads_its_own_files_and_no_others(machine, mode):
    prefix = Path(tempfile.mkdtemp(dir="/tmp"))
    machine.write(prefix / "bin/tool", '#!/bin/sh\ncat "${0%/*}/../lib/tool/data"\n', 0o755)
    for name in ("lib/tool/data", "notes.txt"):
        machine.write(prefix / name, "text")
    (prefix / "share").symlink_to(prefix)
    probes = {"tool": "tool", "beside it": f"cat {prefix}/notes.txt", "by a link": f"cat {prefix}/share/notes.txt"}

    try:
        seen = succeeding(machine, probes, "--sandbox", mode, env={"PATH": f"{prefix}/bin:{machine.env['PATH']}"})
    finally:
        shutil.rmtree(prefix)

    assert seen == {"tool"}
