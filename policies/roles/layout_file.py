"""The file that `AGENT_COMPOSE_LAYOUTS` names."""

import posixpath
from typing import Annotated

from pydantic import AfterValidator

from policies.formats.documents import Model
from policies.roles.layouts import Layout, LoadPoints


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


class _Scope(Model):
    native: _Native
    compiled: _Compiled | None = None


class LayoutEntry(Model):
    repo: _Scope
    home: _Scope
    cascade: bool = False

    def layout(self, name: str, known: Layout | None) -> Layout:
        """Build the layout. `known` is the adapter's own of that name."""
        repo = _points(self.repo, known.repo if known else None)
        return Layout(name, repo, _points(self.home, known.home if known else None), self.cascade)


def _points(entry: _Scope, known: LoadPoints | None) -> LoadPoints:
    """An entry's load points. If it names the usual instruction file, what loads beside that is kept from `known`."""
    native = entry.native
    points = known if known and known.instructions == native.instructions else LoadPoints(native.instructions, "")
    return points._replace(skills=native.skills, compiled=entry.compiled.instructions if entry.compiled else None)
