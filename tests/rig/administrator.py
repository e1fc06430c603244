"""An administrator's files in `/etc`, which only one machine's commands see. The host is unchanged."""

import os
import shutil
from pathlib import Path

import pytest


def administer(machine, path, content):
    """From now on the machine's commands find `content` at `/etc/PATH`."""
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed; .ci/run installs it")
    own, plain = machine.root / "etc", type(machine).command
    machine.write(own / path, content)
    view = ["--dev-bind", "/", "/", "--tmpfs", "/etc", *(["--cap-add", "ALL"] if os.geteuid() == 0 else ())]
    for entry in (*Path("/etc").iterdir(), *own.iterdir()):
        source = ("--symlink", entry.readlink()) if entry.is_symlink() else ("--ro-bind", entry)
        view += [*source, f"/etc/{entry.name}"]
    machine.command = lambda argv: plain(machine, [shutil.which("bwrap"), *view, "--", *argv])
