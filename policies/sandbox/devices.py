"""What a seat has in /dev without a grant."""

import re
from pathlib import Path

from policies.sandbox.reach import Access, Rule

DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
DEVICES_ON_MACOS = "^/dev/(null|zero|u?random|tty|ptmx|dtracehelper|autofs_nowait|std(in|out|err)|fd/[0-9]+)$"


def device_rule(path: Path, backend: str) -> Rule:
    """What holds for a path in /dev that no rule of the reach names."""
    name = "".join(path.parts[2:3])
    if backend == "seatbelt":
        access: Access = "write" if re.match(DEVICES_ON_MACOS, str(path)) else "hidden"
        return Rule(path, access, "a seat has only the basic devices and its own terminals", "--allow PATH")
    if backend == "bubblewrap" and name in ("pts", "shm") and len(path.parts) > 3:
        return Rule(path, "private", f"each seat has its own /dev/{name}", "--allow PATH")
    if name in DEVICES:
        return Rule(path, "write", "every seat has the basic devices")
    reason = f"a seat's /dev has only {', '.join(DEVICES)}"
    return Rule(path, "absent" if backend == "bubblewrap" else "hidden", reason, "--allow PATH")
