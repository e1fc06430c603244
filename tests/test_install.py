"""The product works as users install it, outside the checkout."""

import shutil

import pytest

from tests.rig.installs import build, copy_working_tree, install_tool
from tests.rig.machine import COMMANDS
from tests.rig.ordinary import as_caller, hand_over


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_an_install_launches_a_role_from_a_path_with_a_space(machine, source):
    checkout, place = machine.root / "checkout", machine.root / "Application Support"
    with as_caller():
        copy_working_tree(checkout)
        if source == "wheel":
            build(COMMANDS / "uv", "build", "--out-dir", machine.root, checkout)
            package = next(machine.root.glob("*.whl"))
        else:
            identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
            for arguments in (["init"], ["add", "."], [*identity, "commit", "--message", "Start"]):
                build("git", *arguments, cwd=checkout)
            package = f"git+file://{checkout}"
        machine.use_commands(install_tool(place, package))
        if source == "wheel":  # pipx leaves the commands to pip, which writes them in its own way
            pip = (COMMANDS / "uv", "tool", "run", "pip@25.3", "--python", place / "tools/acompose/bin/python")
            build(*pip, "install", "--force-reinstall", "--no-deps", "--no-index", "--no-compile", package)
            hand_over(place)
        shutil.rmtree(checkout)

    seats = [machine.json("engineer", "shell", "-c", "agent-compose whoami --json") for _ in range(3)]

    assert [(seat["role"], seat["degraded"]) for seat in seats] == [("engineer", {})] * 3
    assert machine.audit("launch")[-1]["warm"]
