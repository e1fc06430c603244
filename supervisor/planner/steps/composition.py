"""The steps that build a role's bundle, and project it where there is no staged home."""

import contextlib
from pathlib import Path
from typing import Literal, NamedTuple

from policies.config.launch_policy import LaunchPolicy
from policies.errors import BadInput, Failure, cause_of
from policies.roles.composition import Bundle, Composition, Source
from policies.roles.host_config import HostConfig
from supervisor.planner.launch import Launch
from supervisor.planner.results import Refusal, Result
from supervisor.planner.servers import selection_if_readable
from supervisor.planner.steps.context import OperatingBase, joined
from supervisor.roles.bundles import build_bundle
from supervisor.roles.layout_table import layout_named
from supervisor.roles.providers import role_sources
from supervisor.roles.roster import load_roster


class Composed(NamedTuple):
    bundle: Bundle | None = None
    role: str | None = None
    """The role that a request composed."""
    projected: int = 0
    """How many files the harness is given."""


def of_role(launch: Launch, policy: LaunchPolicy, base: OperatingBase, additions: tuple[str, ...]) -> Result[Composed]:
    host: HostConfig | None = None
    with contextlib.suppress(BadInput):  # `person` reports it, and the role can do without providers
        host = launch.host
    provided = role_sources(launch.world, host, launch.roster, launch.role.slug)
    composition = Composition(
        launch.role.slug,
        model_tier=launch.model_tier,
        sources=tuple(_without_omitted_tools(launch, policy, source) for source in provided.sources),
        repositories=provided.repositories,
        operating_base=base.text,
        appendix=base.appendix,
    )
    bundle = build_bundle(launch.world, launch.roster, composition)
    if launch.repo_scope:
        projected = _project(launch, bundle, additions, launch.harness.name, "repo", launch.world.cwd)
    elif launch.prepared_home:
        projected = _project(launch, bundle, additions, launch.harness.name, "home", existing_prepared_home(launch))
    else:
        projected = 1 + len(bundle.skills)
    return Result(Composed(bundle, projected=projected), warnings=(*provided.warnings, *bundle.warnings))


def existing_prepared_home(launch: Launch) -> Path:
    home = launch.prepared_home
    if not home or launch.world.kind(home) != "directory":
        raise BadInput(f"{home} is not a directory; create it or unset AGENT_COMPOSE_RUNTIME_HOME")
    return home


def _without_omitted_tools(launch: Launch, policy: LaunchPolicy, source: Source) -> Source:
    """A skill named `mcp-tools-<server>` teaches tools that a role without that server lacks."""
    selection = selection_if_readable(launch, policy)
    if not selection:
        return source
    slugs = ("".join(each if each.isalnum() else "-" for each in name.lower()) for name in selection.omitted)
    useless = {f"mcp-tools-{slug}" for slug in slugs}
    return source._replace(skills=tuple(skill for skill in source.skills if skill.id not in useless))


def of_request(launch: Launch, additions: tuple[str, ...]) -> Result[Composed]:
    """For `compose REQUEST -- COMMAND`, which runs the command in the real home."""
    from supervisor.roles.request import read_request, request_composition, request_person  # only these need KDL

    world, invocation = launch.world, launch.invocation
    path, target = launch.path(invocation["request"]), launch.path(invocation.get("target", "."))
    role = None
    try:
        request = read_request(world, path)
        role = request.role
        roster = load_roster(world, request_person(world, request, launch.host))
        role = roster.role(role).slug
        composition, warnings = request_composition(world, request, roster)
        out = launch.path(invocation["out"]) if "out" in invocation else None
        bundle = build_bundle(world, roster, composition, out)
        projected = _project(launch, bundle, additions, invocation["layout"], "repo", target, path)
    except Exception as error:
        raise _fall_back(launch, error, path, target, role) from error
    notices = (
        *(f"warning: {warning}" for warning in (*warnings, *bundle.warnings)),
        f"refreshed {role} into {target} ({invocation['layout']}, bundle {bundle.directory.name})",
    )
    return Result(Composed(bundle, role, projected), notices)


def _fall_back(launch: Launch, error: Exception, request: Path, target: Path, role: str | None) -> Failure:
    """The failure to report: a warning if the last projection can stand in, else a refusal."""
    from supervisor.roles.projection import last_known_good
    from supervisor.roles.request import asks_external_only

    cause = cause_of(error)
    try:
        if (launch.host and launch.host.person_policy) or asks_external_only(launch.world, request):
            return Refusal(f"{cause} (external-only forbids using an earlier projection)")
        layout = layout_named(launch.world, launch.invocation["layout"])
        last_known_good(launch.world, target, layout, role, request=request)
    except Exception as unusable:  # whatever went wrong, nothing has vouched for that projection
        why = cause_of(unusable)
        return Refusal(cause if why == cause else f"{cause} (no last known good projection: {why})")
    kind = BadInput if isinstance(error, BadInput) else Failure
    return kind(f"{cause} (using the last known good projection)")


def _project(
    launch: Launch,
    bundle: Bundle,
    additions: tuple[str, ...],
    layout: str,
    scope: Literal["repo", "home"],
    target: Path,
    request: Path | None = None,
) -> int:
    from supervisor.roles.projection import project  # a staged home needs none of it

    whole = bundle._replace(instructions=joined(bundle.instructions, *additions))
    load_points = layout_named(launch.world, layout)
    return 0 if launch.dry_run else project(launch.world, whole, load_points, scope, target, request=request)
