"""The product's macOS path on Linux: an install whose Python acts as a Mac's, and a `sandbox-exec` that records.

Nothing is confined. Tests ask each recorded `Profile` what it would allow.
"""

import shlex
import sys
import sysconfig
from pathlib import Path

from tests.rig.machine import COMMANDS
from tests.rig.seatbelt_profile import Profile

# Like the real one, it cannot start inside itself.
SANDBOX_EXEC = """#!/bin/sh
[ "$1" = -p ] && [ "$3" = -- ] || exit 64
[ -z "$RIG_IN_SEATBELT" ] || {{ echo "sandbox-exec: sandbox_apply: Operation not permitted" >&2; exit 71; }}
printf %s "$2" >{records}/$$
echo $$ >>{records}/order
shift 3
export RIG_IN_SEATBELT=1
exec "$@"
"""
AT_START = (
    "import site, sys; site.addsitedir({libraries!r}); sys.path.append({rig!r}); "
    "import mac_python; sys.path.remove({rig!r}); mac_python.become({root!r})\n"
)


class Mac:
    """Turns `machine` into one."""

    def __init__(self, machine):
        root = machine.root / "mac"
        self.temporary, self.cache, self._records = root / "folders/T", root / "folders/C", root / "profiles"
        self.commands = root / "venv/bin"
        libraries = Path(sysconfig.get_path("purelib"))
        own_libraries = root / "venv" / libraries.relative_to(sys.prefix)
        for directory in (self.temporary, self.cache, self._records, self.commands, own_libraries):
            directory.mkdir(parents=True)
        machine.write(root / "sandbox-exec", SANDBOX_EXEC.format(records=shlex.quote(str(self._records))), 0o755)
        machine.write(root / "venv/pyvenv.cfg", Path(sys.prefix, "pyvenv.cfg").read_text())
        places = {"libraries": str(libraries), "rig": str(Path(__file__).parent), "root": str(root)}
        machine.write(own_libraries / "mac.pth", AT_START.format(**places))
        (self.commands / "python").symlink_to(Path(sys.executable).resolve())
        for name in ("acompose", "agent-compose"):
            script = (COMMANDS / name).read_text().replace(str(COMMANDS), str(self.commands))
            machine.write(self.commands / name, script, 0o755)
        machine.use_commands(self.commands)
        machine.env["TMPDIR"] = f"{self.temporary}/"
        machine.write("~/Library/Keychains/login.keychain-db", "made up")

    def profiles(self):
        """Each that has been applied, the earliest first."""
        order = self._records / "order"
        return [self.profile(pid) for pid in order.read_text().split()] if order.exists() else []

    def profile(self, pid):
        return Profile((self._records / str(pid)).read_text(errors="surrogateescape"))
