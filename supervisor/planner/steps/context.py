"""The steps that decide what a seat is told."""

import contextlib
import shlex
from pathlib import Path
from typing import Literal

from policies.composition import DEFAULT_TIER, Bundle, Composition, Source
from policies.errors import BadInput
from policies.host_config import HostConfig
from policies.imports import without_imports
from supervisor.compose.bundles import build_bundle
from supervisor.compose.layout_table import layout_named
from supervisor.compose.projection_records import read_sidecar
from supervisor.compose.providers import role_sources
from supervisor.compose.roster import choose_person
from supervisor.config.context import PartialContext, workspace_context
from supervisor.converge import base
from supervisor.planner.launch import Draft
from supervisor.sandbox.explanation import for_the_model


def host_converge(draft: Draft) -> bool:
    if draft.depth:
        draft.notify("host-converge", "nested launch: host-converge skipped")
    if draft.depth or draft.dry_run or draft.host is None:
        return False
    from supervisor.converge.converge import converge

    report = converge(draft.world, draft.host, draft.roster, reapply="reapply" in draft.invocation)
    draft.warnings += report.warnings
    if draft.verbose:
        draft.notify("host-converge", *report.lines)
    return True


def person(draft: Draft) -> None:
    choose_person(draft.world, draft.host)


def operating_base(draft: Draft) -> bool:
    if "repo_scope" in draft.invocation:
        return False
    configured = None
    try:
        if draft.host:
            configured = base.operating_base(draft.world, draft.host, draft.harness.name, draft.role_slug, draft.roster)
    finally:
        # Also when the host config is broken: the user's own instructions must not vanish with it.
        configured = configured or ("\n\n".join(base.own_instructions(draft.world, draft.harness.name)), "")
        draft.operating_base, draft.appendix = configured
    return True


def governed_context(draft: Draft) -> bool:
    try:
        draft.workspace_context = workspace_context(
            draft.world, draft.adapter, _server_names(draft), _role_skills(draft)
        )
    except PartialContext as partial:
        draft.workspace_context = partial.text
        raise
    if draft.invocation["form"] == "role":
        _check_for_projections(draft)
    return bool(draft.workspace_context)


def _check_for_projections(draft: Draft) -> None:
    """The harness loads what an earlier launch projected into the workspace as if it were the project's own."""
    world, sources, points = draft.world, draft.harness.workspace_sources, draft.harness.layout.repo
    loaded = (points.instructions, points.skills, *sources.get("conventions", ()), *sources.get("skills", ()))
    upward = [up for up in (world.cwd, *world.cwd.parents) if up.is_relative_to(draft.workspace)]
    for directory in upward[1:] if "repo_scope" in draft.invocation else upward:
        sidecar = read_sidecar(world, directory)
        files = sidecar.get("files")
        if isinstance(files, list) and any(str(name).startswith(loaded) for name in files):
            remedy = f"remove it with: agent-compose unproject {shlex.quote(str(directory))}"
            if sidecar.get("role") != draft.role_slug:
                raise BadInput(f"another role is projected into {directory}, and is not this seat's role; {remedy}")
            draft.notify("workspace-context", f"an earlier projection of this role also loads here; {remedy}")


def _role_skills(draft: Draft) -> list[str]:
    """Those that make the role what it is. The harness lists a provider's hundreds by itself."""
    if draft.invocation["form"] == "role":
        with contextlib.suppress(BadInput):  # `role-composition` reports it
            return sorted(draft.roster.skill_ids_of(draft.role))
    return []


def _server_names(draft: Draft) -> list[str] | None:
    """None when this launch does not set the scope, or cannot: `mcp-scope` reports that."""
    if draft.invocation["form"] == "role" and not draft.harness.brings_own_scope(draft.arguments):
        with contextlib.suppress(BadInput):
            return [server.name for server in draft.selection.servers] if draft.harness.uses_mcp else []
    return None


def role_composition(draft: Draft) -> bool:
    if "repo_scope" in draft.invocation:
        return False
    bundle = _compose(draft)
    if draft.prepared_home:
        if draft.world.kind(draft.prepared_home) != "directory":
            raise BadInput(f"{draft.prepared_home} is not a directory; create it or unset AGENT_COMPOSE_RUNTIME_HOME")
        project_bundle(draft, bundle, draft.harness.name, "home", draft.prepared_home)
    else:
        draft.projected = 1 + len(bundle.skills)
    draft.composed = bundle
    return True


def role_composition_repo_scope(draft: Draft) -> bool:
    if "repo_scope" not in draft.invocation:
        return False
    bundle = _compose(draft)
    project_bundle(draft, bundle, draft.harness.name, "repo", draft.world.cwd)
    draft.composed = bundle
    return True


def project_bundle(
    draft: Draft, bundle: Bundle, layout: str, scope: Literal["repo", "home"], target: Path, request: Path | None = None
) -> None:
    from supervisor.compose.projection import project  # a staged home needs none of it

    whole = bundle._replace(instructions=joined(bundle.instructions, *additions(draft)))
    load_points = layout_named(draft.world, layout)
    if not draft.dry_run:
        draft.projected = project(draft.world, whole, load_points, scope, target, request=request)


def additions(draft: Draft) -> list[str]:
    """What stays out of the bundle, so that one bundle serves every workspace."""
    sandbox = for_the_model(draft.confinement, bool(draft.prepared_home)) if draft.confinement else ""
    return [draft.workspace_context, without_imports(sandbox)]


def joined(*documents: str) -> str:
    return "\n\n".join(document.strip("\n") for document in documents if document.strip()) + "\n"


def _compose(draft: Draft) -> Bundle:
    host: HostConfig | None = None
    with contextlib.suppress(BadInput):  # `person` has reported it, and the role can do without providers
        host = draft.host
    provided = role_sources(draft.world, host, draft.roster, draft.role.slug)
    composition = Composition(
        draft.role.slug,
        model_tier=model_tier(draft),
        sources=tuple(_without_omitted_tools(draft, source) for source in provided.sources),
        repositories=provided.repositories,
        operating_base=draft.operating_base,
        appendix=draft.appendix,
    )
    bundle = build_bundle(draft.world, draft.roster, composition)
    draft.warnings += [*provided.warnings, *bundle.warnings]
    return bundle


def model_tier(draft: Draft) -> str:
    return draft.world.variable("AGENT_COMPOSE_MODEL_TIER") or DEFAULT_TIER


def _without_omitted_tools(draft: Draft, source: Source) -> Source:
    """A skill named `mcp-tools-<server>` teaches tools that a role without that server lacks."""
    if _server_names(draft) is None or not draft.harness.uses_mcp:
        return source
    slugs = ("".join(each if each.isalnum() else "-" for each in name.lower()) for name in draft.selection.omitted)
    useless = {f"mcp-tools-{slug}" for slug in slugs}
    return source._replace(skills=tuple(skill for skill in source.skills if skill.id not in useless))
