"""macOS's Seatbelt, through `sandbox-exec`.

The last matching rule for an operation wins, and a rule that names it beats any that only covers it with `*`.
So what is denied as `file-read-data` is allowed again by that same name.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from policies.sandbox.devices import WRITABLE_ON_MACOS
from policies.sandbox.reach import Reach, Rule
from supervisor.sandbox.entry import plain_spec
from supervisor.sandbox.gaps import home_gaps
from supervisor.sandbox.seatbelt.entry import SEAT_PARAMETER, quoted

if TYPE_CHECKING:
    from policies.audit import BackendName
    from supervisor.base.plans import Spec

_BASE = f"""(version 1)
(allow default)
(deny file-write*)
(allow file-write* (regex #"{WRITABLE_ON_MACOS}"))
(deny signal)
(allow signal (target same-sandbox))
(deny process-info*)
(allow process-info* (target same-sandbox))
(deny job-creation)
(deny network-outbound (remote unix-socket (path-regex #"^/")))
(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
(deny file-ioctl (ioctl-command TIOCSTI))"""
_NO_DESKTOP = """(deny appleevent-send lsopen)
(deny mach-lookup (global-name "com.apple.pasteboard.1"))"""
_OPERATIONS = {
    "write": "(allow file-read-data file-write* {0})\n(allow network-outbound (remote unix-socket {0}))",
    "read": "(allow file-read-data {0})\n(deny file-write* {0})\n(allow network-outbound (remote unix-socket {0}))",
    "pinned": "(deny file-write* {0})",
    "hidden": "(deny file-read-data file-write* {0})\n(deny network-outbound (remote unix-socket {0}))",
    "private": "(deny file-read-data file-write* {0})",
}
_OPERATIONS |= dict.fromkeys(("absent", "home", "filtered"), _OPERATIONS["hidden"])
_OPERATIONS |= dict.fromkeys(("layered", "copied"), _OPERATIONS["read"])


class Seatbelt:
    name: "BackendName" = "seatbelt"
    nests = stacks = mounts = overlays = is_full = False

    def unenforceable(self, reach: Reach) -> list[str]:
        return ["network.allow"] if reach.network is not None else []

    def enforces(self, reach: Reach, rule: Rule) -> bool:
        return True

    def gaps(self, reach: Reach) -> list[str]:
        return home_gaps(reach)

    def spec(self, reach: Reach, nested: bool) -> "Spec":
        lines = [_BASE] if "desktop" in reach.grants else [_BASE, _NO_DESKTOP]
        anchors: set[Path] = set()
        for path, rule in sorted(reach.rules.items()):
            lines.append(_OPERATIONS[rule.access].format(f"(subpath {quoted(path)})"))
            if rule.access != "write" and (around := reach.around(path)).access == "write":
                anchors.update(up for up in path.parents if up.is_relative_to(around.path))
        # Rules go by path, so renaming a parent would carry a pinned file out from under its rule.
        lines += [f"(deny file-write-unlink (literal {quoted(path)}))" for path in sorted(anchors)]
        lines.append(_OPERATIONS["write"].format(f'(subpath (param "{SEAT_PARAMETER}"))'))
        return plain_spec(self.name, "\n".join(lines))
