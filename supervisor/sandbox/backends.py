"""The contract of a back end, and the choice of one for this machine."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from policies import IS_MACOS
from policies.errors import BadInput
from policies.sandbox.reach import Reach, Rule
from supervisor.sandbox.bubblewrap import apparmor
from supervisor.sandbox.bubblewrap import plan as bubblewrap
from supervisor.sandbox.landlock import plan as landlock
from supervisor.sandbox.seatbelt import plan as seatbelt
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from policies.audit import BackendName
    from supervisor.base.plans import Spec

_NOT_INSTALLED = "bwrap is not installed"


class Backend(Protocol):
    name: "BackendName"
    nests: bool
    """Whether a harness's own sandbox can start inside this one."""
    bwrap_stand_in: str
    """Where it does not nest: the Python program, if any, that does the work of `bwrap` inside it."""
    stacks: bool
    """Whether it can start inside itself."""
    mounts: bool
    """Whether it can show the seat something else in a path's place."""
    is_full: bool
    """Whether it closes every way to run code outside, so that a child needs no prompts of its own."""

    @property
    def overlays(self) -> bool:
        """Whether it can make a directory copy-on-write."""

    def unenforceable(self, reach: Reach) -> list[str]:
        """The explicit rules that it cannot enforce. Any at all refuses the launch."""

    def enforces(self, reach: Reach, rule: Rule) -> bool:
        """Whether this one rule really holds."""

    def gaps(self, reach: Reach) -> list[str]:
        """The default protections that it cannot give, with how to get them where there is a way."""

    def spec(self, reach: Reach, nested: bool) -> "Spec":
        """What the hand-off needs. `nested` means that it runs inside a parent's sandbox."""


@contextmanager
def choosing(world: Recorder, mode: str, known: Backend | None = None) -> Iterator[Callable[[], Backend]]:
    """Yields a function that gives the back end. Until it is called, bubblewrap's trial runs beside the caller."""
    if known:
        yield lambda: known
    elif mode != "auto":
        yield partial(_landlock, world, None)
    elif IS_MACOS:
        yield seatbelt.Seatbelt
    elif found := bubblewrap.find(world):
        with ThreadPoolExecutor() as beside:
            trial = beside.submit(found.trial)
            yield lambda: _after_trial(world, found, trial.result())
    else:
        yield partial(_landlock, world, _NOT_INSTALLED)


def of_spec(world: Recorder, spec: "Spec") -> Backend:
    """The back end of a seat that runs, which needs no trial."""
    if spec["backend"] == "seatbelt":
        return seatbelt.Seatbelt()
    if spec["backend"] == "landlock":
        return landlock.Landlock(world, None)
    found = bubblewrap.Bubblewrap(world, Path(spec["details"]["arguments"][0]), Path(spec["details"]["holder"]))
    found.why_no_overlays = "" if spec["layer"] else "the seat has none"
    return found


def _after_trial(world: Recorder, tried: bubblewrap.Bubblewrap, said: bytes) -> Backend:
    if said.endswith(b"\0"):
        tried.why_no_overlays = os.fsdecode(said[:-1]).strip()
        return tried
    if apparmor.restricts(world) and not apparmor.bwraps_profile(world):
        return _landlock(world, "AppArmor keeps it from running (acompose doctor prints the step that allows it)")
    if world.may_have_user_namespaces():
        world.distrust()  # the cause is something else in the kernel or its settings, which no proof covers
    return _landlock(world, os.fsdecode(said).strip() or "the trial was killed")


def _landlock(world: Recorder, why_not_bubblewrap: str | None) -> Backend:
    if landlock.abi(world) < landlock.OLDEST_ABI:
        remedies = {_NOT_INSTALLED: "install bubblewrap", None: "use --sandbox auto"}
        remedy = remedies.get(why_not_bubblewrap, "get one of them to run")
        raise BadInput(
            f"there is no sandbox here: bubblewrap is out ({why_not_bubblewrap or 'it was not chosen'}) "
            f"and Landlock needs Linux 5.19; {remedy}, or use --sandbox off"
        )
    return landlock.Landlock(world, why_not_bubblewrap)
