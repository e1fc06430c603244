"""Where a harness loads instructions and skills."""

from typing import NamedTuple


class LoadPoints(NamedTuple):
    """Paths relative to a repository or a home."""

    instructions: str
    skills: str
    additions: tuple[str, ...] = ()
    """Files that load beside `instructions`, for when that one is not ours."""
    displaces: tuple[str, ...] = ()
    """Files that load only while there is no `instructions`. A projection carries their text along.

    If `instructions` is itself among them, it is the `additions` that displace it.
    """
    compiled: str | None = None
    """Where the compiled delivery goes, if not to `instructions`."""


class Layout(NamedTuple):
    name: str
    repo: LoadPoints
    home: LoadPoints
    cascade: bool = False
    """Whether host convergence links its load points by default."""
