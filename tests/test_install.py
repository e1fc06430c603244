"""The product works as users install it, outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.rig.machine import COMMANDS, ROOT, Machine


def build(*argv, **options):
    """Installers need the caller's own settings to reach their packages."""
    subprocess.run(argv, check=True, capture_output=True, **options)


@pytest.fixture
def checkout(tmp_path):
    """The working tree as a repository of its own, so that uncommitted work is what gets tested."""
    listed = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    copy = tmp_path / "checkout"
    for name in map(os.fsdecode, listed.split(b"\0")):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "--message", "Start"]):
        build("git", *arguments, cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_an_install_launches_a_role(tmp_path, checkout, source):
    uv, commands = COMMANDS / "uv", tmp_path / "commands"
    if source == "wheel":
        build(uv, "build", "--out-dir", tmp_path, checkout)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+file://{checkout}"
    env = {**os.environ, "UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(commands)}
    pinned = ["--python", os.path.realpath(sys.executable), "--constraints", ROOT / "requirements.lock"]
    build(uv, "tool", "install", *pinned, package, env=env)
    shutil.rmtree(checkout)
    machine = Machine(tmp_path / "machine", commands)
    machine.env["PATH"] = f"{commands}:/usr/bin:/bin"

    seats = [machine.json("engineer", "shell", "-c", "agent-compose whoami --json") for _ in range(3)]

    assert [(seat["role"], seat["degraded"]) for seat in seats] == [("engineer", {})] * 3
    assert machine.audit("launch")[-1]["warm"]
