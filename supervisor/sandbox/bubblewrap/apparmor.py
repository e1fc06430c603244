"""AppArmor's restriction of user namespaces, which keeps bubblewrap from running on a stock Ubuntu 24.04."""

import shlex
from pathlib import Path

from policies.world import World

_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_PROFILES = Path("/etc/apparmor.d")
# The second is AppArmor's own, which later Ubuntus ship. Two profiles for one program would clash.
_OURS, _SHIPPED = _PROFILES / "bwrap", _PROFILES / "bwrap-userns-restrict"


def restricts(world: World) -> bool:
    """A container sees its host's switch, but has no profiles that it could change."""
    return world.kind(_PROFILES) == "directory" and world.kernel_setting(_SWITCH) == "1"


def bwraps_profile(world: World) -> Path | None:
    return next((path for path in (_SHIPPED, _OURS) if world.kind(path) != "absent"), None)


def commands_to_allow(world: World, bwrap: Path) -> list[str]:
    """The form is the one that Ubuntu documents. It lasts over reboots, and leaves other programs restricted."""
    if present := bwraps_profile(world):
        return [f"sudo apparmor_parser -r {present}"]
    profile = f"abi <abi/4.0>, profile bwrap {bwrap} flags=(unconfined) {{ userns, }}"
    return [f"echo {shlex.quote(profile)} | sudo tee {_OURS}", f"sudo apparmor_parser -r {_OURS}"]
