"""Where a harness loads instructions and skills."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LoadPoints:
    """Paths relative to a repository or a home."""

    instructions: str
    skills: str
    additions: tuple[str, ...] = ()
    """Files that load beside `instructions`, for when that one is not ours."""


@dataclass(frozen=True)
class Layout:
    name: str
    repo: LoadPoints
    home: LoadPoints
    cascade: bool = False
    """Whether host convergence links its load points by default."""
