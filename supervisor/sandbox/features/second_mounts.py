"""Rules go by path, so whatever is closed has to be closed at every other place where its disk is mounted.

WSL mounts the root again at /mnt/wslg/distro, ostree has it at /sysroot, and some homes are put together from /persist.
"""

import os
from pathlib import Path

from policies.sandbox.reach import Rule, ancestors
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.feature import Feature

_REMEDY = "--allow read:PATH"
_CLOSED_PLACES = ("absent", "private", "home")


class SecondMounts(Feature):
    """For the home and the system's closed places. It comes before the features that open things in them."""

    def apply(self, builder: ReachBuilder) -> None:
        home, seats = builder.home, builder.real.of(builder.world.state) / "seats"
        closed = [*(path for path, rule in builder.rules.items() if rule.access in _CLOSED_PLACES), Path("/dev")]
        found, builder.windows_drives = builder.world.second_mounts(home, [*closed, seats])
        # A seat's /tmp lies there, and Codex's sandbox has to find it at each place where the mount table says it is.
        for place in found.pop(seats, ()):
            builder.rules[place] = Rule(place, "private", "each seat has its own", "--sandbox off")
        for path, places in found.items():
            for place in places:
                # A mount in the home may be of the system's own files, as for a chroot.
                if path in closed or (not builder.is_in_home(place) and _is_the_users(builder, place)):
                    rule = Rule(place, "absent", f"it is a second mount of {path}", f"{_REMEDY}, by its place there")
                    if builder.rules.setdefault(place, rule) is rule:
                        builder.second_mounts[place] = path
        for drive in filter(builder.is_visible, builder.windows_drives):  # they can be mounted outside /mnt
            builder.rules[drive] = Rule(drive, "absent", "Windows's drives are not there", _REMEDY)


class SecondMountsOfHides(Feature):
    """For what is closed by itself, in a place that the seat sees. It comes after every feature that closes a path."""

    def apply(self, builder: ReachBuilder) -> None:
        hides = {path: rule for path, rule in builder.rules.items() if _stands_alone(builder, rule)}
        found = builder.world.second_mounts(builder.home, list(hides))[0] if hides else {}
        for path, rule in hides.items():
            places = filter(builder.is_visible, found.get(path, ()))
            builder.hide(list(places), rule.reason, rule.remedy, rule.explicit)


def _is_the_users(builder: ReachBuilder, place: Path) -> bool:
    status = builder.kind(place) != "absent" and builder.world.status(place)
    return bool(status and status[0] == os.geteuid() != 0)


def _stands_alone(builder: ReachBuilder, rule: Rule) -> bool:
    if rule.access not in ("hidden", "filtered"):
        return False
    above = filter(None, map(builder.rules.get, ancestors(rule.path)))
    return rule.explicit or not any(each.access in _CLOSED_PLACES for each in above)
