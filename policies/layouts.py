"""Where a harness loads instructions and skills."""

import posixpath
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from policies.documents import Model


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


def _beneath_target(text: str) -> str:
    path = posixpath.normpath(text)
    if path.split("/")[0] in ("", ".", "..", "~") or "\0" in path:
        raise ValueError("should be a relative path that stays beneath the target")
    return path


Relative = Annotated[str, AfterValidator(_beneath_target)]


class _Native(Model):
    instructions: Relative
    skills: Relative


class _Compiled(Model):
    instructions: Relative


class ScopeEntry(Model):
    native: _Native
    compiled: _Compiled | None = None


class LayoutEntry(Model):
    """One layout of the file that `AGENT_COMPOSE_LAYOUTS` names."""

    repo: ScopeEntry
    home: ScopeEntry
    cascade: bool = False
