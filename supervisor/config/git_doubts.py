"""The remotes, logins and protected branches whose change waits for `trust`."""

from pathlib import Path
from typing import NamedTuple

from policies.git_access.remotes import Settings
from policies.world import workspace_of
from supervisor.base.environment import GIT_KEEPER, KEEPER
from supervisor.base.secrets import without_logins
from supervisor.config.protected_branches import BASE, PROTECTED, protected_branches
from supervisor.config.trust import TrustRequest
from supervisor.sandbox.git_access.provenance import Provenance, Source
from supervisor.sandbox.git_access.survey import Survey
from supervisor.sandbox.real_paths import RealPaths
from supervisor.sandbox.repositories import repositories_in
from supervisor.sandbox.resolution import repository_of
from supervisor.storage.recorder import Recorder


class Doubted(NamedTuple):
    """Settings that the keeper does not go by as they stand, since a seat may have changed them."""

    provenance: Provenance
    source: Source
    believed: Settings

    def request(self) -> TrustRequest:
        now, before = self.source.settings, self.believed
        gone = [f"no longer: {_shown(*each)}" for each in before if each not in now]
        lines = [*(_shown(*each) for each in now if each not in before), *gone] or [_shown(*each) for each in now]
        return TrustRequest("git-logins", (*self.source.files, Path(self.source.name[0]))[0], lines, False, lines)

    def approve(self) -> None:
        self.provenance.approve(self.source)


def _shown(key: str, value: str) -> str:
    return without_logins(f"{key} = {'(not shown)' if key.endswith('.extraheader') else value}")


def doubted_here(world: Recorder) -> list[Doubted]:
    workspace, provenance = workspace_of(world), Provenance(world, remember=False)
    # A seat cannot read what is believed, and none starts in the home.
    if world.variable(KEEPER) or world.variable(GIT_KEEPER) or world.home.is_relative_to(workspace):
        return []
    checkouts = (workspace, *repositories_in(world, workspace, remember=False))
    Survey(world, [workspace], provenance).of_all(checkouts)
    repository = repository_of(world, RealPaths(world), workspace)
    for key in (PROTECTED, BASE):
        protected_branches(world, provenance, repository, key)
    return [Doubted(provenance, source, believed) for source, believed in provenance.doubted]
