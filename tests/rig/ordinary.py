"""Running a machine's commands as an ordinary user, from tests that run as root."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig.machine import COMMANDS, ROOT, TOOLS, Machine

UID = 4242
each_account = pytest.mark.parametrize("machine", ["root", "ordinary"], indirect=True)


class OrdinaryMachine(Machine):
    """Each command gets a private view in which the account exists and can reach the install. The host is unchanged."""

    def command(self, argv):
        passwd = self.root / "passwd"
        passwd.write_text(f"{Path('/etc/passwd').read_text()}tester:x:{UID}:{UID}::{self.home}:/bin/sh\n")
        subprocess.run(["chown", "-RhP", "--from=0", f"{UID}:{UID}", self.root], stderr=subprocess.DEVNULL)
        needed = sorted(
            {Path(os.path.realpath(each)) for each in (sys.base_prefix, COMMANDS.parent, ROOT, TOOLS, self.root)}
        )
        view = ["--dev-bind", "/", "/", "--ro-bind", passwd, "/etc/passwd"]
        opened = set()
        for path in needed:
            closed = next((up for up in reversed(path.parents) if not up.stat().st_mode & 0o001), None)
            if closed:
                view += [] if closed in opened else ["--perms", "0755", "--tmpfs", closed]
                view += [word for up in reversed(path.parents) if closed in up.parents for word in ("--dir", up)]
                view += ["--bind", path, path]
                opened.add(closed)
        become = [shutil.which("setpriv"), f"--reuid={UID}", f"--regid={UID}", "--clear-groups", "--inh-caps=-all"]
        return super().command([shutil.which("bwrap"), *view, "--cap-add", "ALL", "--", *become, "--", *argv])
