"""The sandbox terms of one launch."""

from collections.abc import Mapping, Sequence
from functools import partial

from policies.config.launch_policy import LaunchPolicy
from policies.sandbox.terms import Terms
from supervisor.planner.launch import Launch
from supervisor.sandbox import credentials, remembered_grants, resolution
from supervisor.sandbox.real_paths import RealPaths


def terms_of(
    launch: Launch,
    policy: LaunchPolicy,
    needs: Mapping[str, str] | None = None,
    given_directories: Sequence[str] = (),
    parent: Terms | None = None,
) -> Terms:
    """`needs` has who needs each grant. `parent` takes the place of the parent seat's terms."""
    world = launch.world
    # A path on the command line is relative to where it was typed; one in a file, to the workspace.
    flags = [resolution.canonical_grant(world, world.cwd, word) for word in launch.invocation.get("allow", ())]
    remembered = []
    if needs is not None and not launch.parent:  # a child has what its parent holds
        repository = resolution.repository_of(world, RealPaths(world), launch.workspace)
        remembered = remembered_grants.remembered_for(world, repository)
    terms = resolution.terms_for(
        policy,
        launch.role.reach if launch.is_role else None,
        launch.invocation.get("sandbox"),
        [*flags, *given_directories],
        {**dict.fromkeys(remembered, remembered_grants.GIVER), **(needs or {})},
        parent or (Terms(**launch.parent["terms"]) if launch.parent else None),
        partial(resolution.canonical_grant, world, launch.workspace),
        partial(credentials.opens_way_out, world),
    )
    for_every_role = (grant for grant in remembered if grant in terms.allow and grant not in flags)
    branch = launch.nested_in["terms"]["branch"] if launch.nested_in else launch.invocation.get("branch")
    return terms._replace(standing=(*terms.standing, *for_every_role), branch=branch)
