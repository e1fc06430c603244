"""macOS's Seatbelt, through `sandbox-exec`. It judges each operation by its real path, and cannot mount."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from policies.sandbox import domains
from policies.sandbox.grants import KEYCHAINS, ports_in
from policies.sandbox.reach import Reach, Rule, ancestors
from supervisor.base import macos
from supervisor.sandbox.entry import plain_spec
from supervisor.sandbox.gaps import home_gaps
from supervisor.sandbox.seatbelt import services
from supervisor.sandbox.seatbelt.language import change, quoted, stays_put

if TYPE_CHECKING:
    from policies.audit import BackendName
    from supervisor.base.plans import Spec
    from supervisor.sandbox.seatbelt.entry import Details

_LEVELS = {"write": "write", "read": "connect", "layered": "read", "copied": "read"}


class Seatbelt:
    name: "BackendName" = "seatbelt"
    nests = stacks = mounts = overlays = is_full = False
    bwrap_stand_in = ""

    def unenforceable(self, reach: Reach) -> list[str]:
        # The proxy of a limited network takes no password, and here every user of the machine can reach it.
        return ["network.allow together with stand-ins for tokens"] if _is_limited(reach) and reach.tokens else []

    def enforces(self, reach: Reach, rule: Rule) -> bool:
        return True

    def gaps(self, reach: Reach) -> list[str]:
        gaps = {
            "/tmp is closed, so programs have to use $TMPDIR": True,
            "any file's size and dates, your processes' names, and the names beside what is open can be seen": True,
            "the keychain is open for the harness's login, with every item that does not ask you first": (
                _has_keychain(reach) and "keyring" not in reach.grants
            ),
            "the seat's own servers need `port:N`, and others on this machine can use its proxy": _is_limited(reach),
        }
        return [*home_gaps(reach), *(gap for gap, is_open in gaps.items() if is_open)]

    def spec(self, reach: Reach, nested: bool) -> "Spec":
        levels = _levels(reach)
        directories = macos.user_directories()
        rules = [services.FIRST, services.DESKTOP if "desktop" in reach.grants else services.NO_DESKTOP]
        for path, level in levels.items():
            rules += change(path, _around(levels, path), level)
        if _has_keychain(reach):  # its clients keep an index of the system's security modules there
            rules += [services.KEYCHAIN, *change(f"{directories[1]}/mds", "closed", "write")]
        details: Details = {
            "rules": [*rules, services.DEVICES, *_network(reach)],
            "last": [*_listings(levels), *_anchors(levels), services.LAST],
            "user_directories": directories,
            "proxy_port": next(iter(domains.listening_ports(reach.network)), None),
        }
        return plain_spec(self.name, details)


def _is_limited(reach: Reach) -> bool:
    return reach.network is not None


def _has_keychain(reach: Reach) -> bool:
    return reach.rule_for(reach.home / KEYCHAINS).access == "write"


def _around(levels: dict[Path, str], path: Path) -> str:
    return next(filter(None, map(levels.get, ancestors(path))), "read")


def _levels(reach: Reach) -> dict[Path, str]:
    """Each path's level, from the top down. One that changes nothing is left out: a profile's size is limited."""
    levels = {Path("/dev"): "closed"}
    for path, rule in reach.in_order():
        around = _around(levels, path)
        level = _LEVELS.get(rule.access, "closed")
        if rule.access == "pinned":
            level = "connect" if around == "write" else around
        elif level == "connect" and reach.home.is_relative_to(path):  # container engines listen beneath ~/Library
            level = "read"
        if level != around:
            levels[path] = level
    return levels


def _listings(levels: dict[Path, str]) -> Iterator[str]:
    """Bun, esbuild and `safe_paths` open each directory on the way to the one that they want."""
    opened = [path for path, level in levels.items() if level != "closed"]
    for path in sorted({up for each in opened for up in ancestors(each)}):
        if levels.get(path, _around(levels, path)) == "closed":
            yield f"(allow file-read-data (literal {quoted(path)}))"


def _anchors(levels: dict[Path, str]) -> Iterator[str]:
    """Rules go by path, so moving a directory away, or another into its place, would get around those beneath it."""
    limits = [path for path, level in levels.items() if level != "write"]
    for path in sorted({up for limit in limits for up in ancestors(limit)}):
        if levels.get(path, _around(levels, path)) == "write":
            yield f"(deny file-write-unlink file-write-create (literal {quoted(path)}))"
    for path, level in levels.items():
        yield from stays_put(path) if level == "write" else ()


def _network(reach: Reach) -> Iterator[str]:
    """The seat shares loopback with the machine, so a limited one gets only the ports that are named."""
    if not _is_limited(reach) or "keyring" in reach.grants:
        yield services.CERTIFICATE_CHECKS
    if not _is_limited(reach):
        yield services.OPEN_NETWORK
        return
    own = ports_in(reach.grants)
    yield from (f'(allow network-bind network-inbound (local ip "localhost:{port}"))' for port in own)
    for port in (*domains.listening_ports(reach.network)[1:], *own):
        yield f'(allow network-outbound (remote ip "localhost:{port}"))'
