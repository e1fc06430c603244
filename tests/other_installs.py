"""Real installs by uv and pipx, on any Pythons. They download, so the suite leaves them out. To run them:

    PYTHONS=/path/to/python3.11:/path/to/python3.15 .venv/bin/pytest tests/other_installs.py

The dependencies are the newest ones, as users get them, and not the locked ones.
"""

import os
import sys

import pytest

from tests.rig.installs import copy_working_tree
from tests.rig.machine import COMMANDS
from tests.rig.ordinary import as_caller, hand_over
from tests.rig.ordinary_work import work

PYTHONS = os.environ.get("PYTHONS", os.path.realpath(sys.executable)).split(":")
UV = COMMANDS / "uv"
INSTALLERS = {
    "uv": ((UV, "tool", "install"), "UV_TOOL_DIR", "UV_TOOL_BIN_DIR"),
    "pipx": ((UV, "tool", "run", "pipx", "install", "--backend=pip"), "PIPX_HOME", "PIPX_BIN_DIR"),
}


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("installer", INSTALLERS)
def test_an_install_in_the_home_does_ordinary_work(machine, installer, python):
    words, own_variable, commands_variable = INSTALLERS[installer]
    place, commands = machine.path("~/Library/Application Support") / installer, machine.path("~/.local/bin")
    with as_caller():
        checkout = copy_working_tree(machine.root / "checkout")
    hand_over(checkout)
    # The caller's variables say how to reach packages. The installer's caches stay out of the home that seats see.
    env = {**os.environ, "HOME": machine.root / "installer", own_variable: place, commands_variable: commands}
    machine.run(*words, "--python", python, checkout, env=env, timeout=600)
    for name in ("acompose", "agent-compose"):
        (machine.bin / name).unlink()

    seat = work(machine, "acompose reviewer shell -c 'echo nested' 2>&1", python)

    assert (seat["sandbox"]["backend"], seat["degraded"]) == ("bubblewrap", {})
    assert "nested\n" in (machine.root / "seen.log").read_text()
    assert "ok    sandbox" in machine.acompose("doctor").stdout
    wrapper = machine.acompose("shim", "claude", "--role", "engineer").stdout
    assert machine.run(machine.write("~/wrappers/claude", wrapper, 0o755), "-p", "echo ran").stdout == "served\nran\n"
    for _ in range(3):
        machine.acompose("--sandbox", "landlock", "engineer", "shell", "-c", "acompose whoami")
    assert machine.audit("launch")[-1]["warm"]
