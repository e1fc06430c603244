"""The sandbox in which a harness runs its commands, for a back end of ours in which that cannot start."""

from pathlib import Path
from typing import NamedTuple


class OwnSandbox(NamedTuple):
    """What it closes, as the user has set it up. Where it is switched off, ours closes the same."""

    read_only: bool = False
    hosts: tuple[str, ...] | None = None
    """All that commands reach. None leaves the network open."""
    hidden: tuple[str, ...] = ()
    """Patterns, as for `launch.sandbox.hide`."""
    pinned: tuple[Path, ...] = ()


class BwrapUse(NamedTuple):
    """What it needs, to work with a stand-in for `bwrap` that cannot mount."""

    may_stay_open: tuple[str, ...]
    """How the names begin that it closes by default inside writable directories, which a stand-in cannot."""
    directories: tuple[Path, ...]
    """Private directories that it makes if they are missing, where a seat cannot."""
