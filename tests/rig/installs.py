"""The product as `uv tool install` leaves it, outside the checkout."""

import os
import shutil
import subprocess
import sys

from tests.rig.machine import COMMANDS, ROOT
from tests.rig.ordinary import UID, as_caller


def build(*argv, status=0, **options):
    """Run as whoever started the suite: installers need their settings to reach packages, and git their ownership."""
    with as_caller():
        done = subprocess.run(argv, capture_output=True, **options)
    assert status in (None, done.returncode), done.stderr.decode()
    return done


def copy_working_tree(copy):
    """Uncommitted work is included, so that it is what gets tested."""
    listed = build("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout
    for name in map(os.fsdecode, listed.split(b"\0")):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


def install_tool(directory, package, lock=ROOT / "requirements.lock"):
    """Install `package` under `directory` for the ordinary user, over any old one. Return its commands' folder."""
    tools, commands = directory / "tools", directory / "commands"
    env = {**os.environ, "UV_TOOL_DIR": str(tools), "UV_TOOL_BIN_DIR": str(commands)}
    pinned = ["--python", os.path.realpath(sys.executable), "--constraints", lock]
    # Copies, because a link into the caller's cache must not change its owner.
    build(
        COMMANDS / "uv",
        "tool",
        "install",
        "--reinstall-package=acompose",
        "--link-mode=copy",
        *pinned,
        package,
        env=env,
    )
    build("chown", "-Rh", str(UID), tools, commands)
    return commands
