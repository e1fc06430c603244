"""The product works as users install it, outside the checkout."""

import shutil

import pytest

from tests.rig.installs import build, copy_working_tree, install_tool
from tests.rig.machine import COMMANDS
from tests.rig.ordinary import as_caller


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_an_install_launches_a_role(machine, source):
    checkout = machine.root / "checkout"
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
        machine.use_commands(install_tool(machine.root, package))
        shutil.rmtree(checkout)

    seats = [machine.json("engineer", "shell", "-c", "agent-compose whoami --json") for _ in range(3)]

    assert [(seat["role"], seat["degraded"]) for seat in seats] == [("engineer", {})] * 3
    assert machine.audit("launch")[-1]["warm"]
