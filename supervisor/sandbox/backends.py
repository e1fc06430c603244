"""The contract of a back end, and the choice of one for this machine."""

import sys
from typing import TYPE_CHECKING, Protocol

from policies.errors import BadInput
from policies.reach import Reach, Rule
from supervisor.sandbox import bubblewrap, landlock, seatbelt
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.handoff.confinement import Spec


class Backend(Protocol):
    name: str
    nests: bool
    """Whether a harness's own sandbox can start inside this one."""
    stacks: bool
    """Whether it can start inside itself."""

    def unenforceable(self, reach: Reach) -> list[str]:
        """The explicit rules that it cannot enforce. Any at all refuses the launch."""

    def enforces(self, reach: Reach, rule: Rule) -> bool:
        """Whether this one rule really holds."""

    def gaps(self, reach: Reach) -> list[str]:
        """The default protections that it cannot give, with how to get them where there is a way."""

    def spec(self, reach: Reach, nested: bool) -> "Spec":
        """What the hand-off needs. `nested` means that it runs inside a parent's sandbox."""


def choose(world: Recorder, mode: str) -> Backend:
    if sys.platform == "darwin" and mode == "auto":
        return seatbelt.Seatbelt()
    found = bubblewrap.find(world) if mode == "auto" else "it was not chosen"
    if not isinstance(found, str):
        return found
    if landlock.abi(world) < landlock.OLDEST_ABI:
        raise BadInput(
            f"there is no sandbox here: bubblewrap is out ({found}) and Landlock needs Linux 5.19; "
            "install bubblewrap, or use --sandbox off"
        )
    return landlock.Landlock(world, found if mode == "auto" else None)
