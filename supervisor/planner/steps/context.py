"""The steps that gather what a seat is told beside its role."""

import contextlib
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from policies.config.launch_policy import LaunchPolicy
from policies.errors import BadInput, Failure, cause_of
from policies.formats.markdown import without_imports
from supervisor.base.terminal import printable
from supervisor.config import context
from supervisor.host.operating_base import base_for_seat, own_instructions
from supervisor.planner.launch import Launch
from supervisor.planner.results import Refusal, Result
from supervisor.planner.servers import selection_if_readable
from supervisor.roles.projection_records import read_sidecar
from supervisor.roles.roster import choose_person
from supervisor.sandbox.explanation import for_the_model
from supervisor.sandbox.features.feature import Confinement

_MAX_REASON = 500


class OperatingBase(NamedTuple):
    text: str = ""
    appendix: str = ""


def host_converge(launch: Launch, depth: int) -> Result[None]:
    if depth:
        return Result(None, ("nested launch: host-converge skipped",), skipped=True)
    try:
        if launch.dry_run or launch.host is None:
            return Result(None, skipped=True)
        from supervisor.host.converge import converge

        report = converge(launch.world, launch.host, launch.roster, reapply="reapply" in launch.invocation)
    except (Failure, OSError) as error:
        if launch.is_role:
            raise
        raise Refusal(cause_of(error)) from None  # converging is all that `compose --` was asked for
    return Result(None, tuple(report.lines) if launch.verbose else (), tuple(report.warnings))


def person(launch: Launch) -> Result[None]:
    choose_person(launch.world, launch.host)
    return Result(None)


def operating_base(launch: Launch) -> Result[OperatingBase]:
    """The user's own instructions stand also when the host config is broken."""
    world, harness, failure = launch.world, launch.harness.name, None
    try:
        configured = launch.host and base_for_seat(world, launch.host, harness, launch.role_slug, launch.roster)
        if configured:
            return Result(OperatingBase(*configured))
    except (Failure, OSError) as error:
        failure = error
    return Result(OperatingBase("\n\n".join(own_instructions(world, harness))), failure=failure)


def workspace_context(launch: Launch, policy: LaunchPolicy) -> Result[str]:
    text = ""
    try:
        text = context.workspace_context(launch.world, launch.adapter, _servers(launch, policy), _role_skills(launch))
        notices = _check_for_projections(launch) if launch.is_role else ()
    except context.PartialContext as partial:
        return Result(partial.text, failure=partial)
    except (Failure, OSError) as error:
        return Result(text, failure=error)
    return Result(text, notices, skipped=not text)


def _check_for_projections(launch: Launch) -> tuple[str, ...]:
    """The harness loads what an earlier launch projected into the workspace as if it were the project's own."""
    world, sources, points = launch.world, launch.harness.workspace_sources, launch.harness.layout.repo
    loaded = (points.instructions, points.skills, *sources.get("conventions", ()), *sources.get("skills", ()))
    upward = [up for up in (world.cwd, *world.cwd.parents) if up.is_relative_to(launch.workspace)]
    notices = []
    for directory in upward[1:] if launch.repo_scope else upward:
        sidecar = read_sidecar(world, directory)
        files = sidecar.get("files")
        if isinstance(files, list) and any(str(name).startswith(loaded) for name in files):
            remedy = f"remove it with: agent-compose unproject {shlex.quote(str(directory))}"
            if sidecar.get("role") != launch.role_slug:
                raise BadInput(f"another role is projected into {directory}, and is not this seat's role; {remedy}")
            notices.append(f"an earlier projection of this role also loads here; {remedy}")
    return tuple(notices)


def _role_skills(launch: Launch) -> list[str]:
    """Those that make the role what it is. The harness lists a provider's hundreds by itself."""
    if launch.is_role:
        with contextlib.suppress(BadInput):  # `role-composition` reports it
            return sorted(launch.roster.skill_ids_of(launch.role))
    return []


def _servers(launch: Launch, policy: LaunchPolicy) -> list[str] | None:
    """The seat's servers by name. None if this launch does not set them."""
    if launch.is_role and not launch.harness.uses_mcp:
        return []
    selection = selection_if_readable(launch, policy)
    return [server.name for server in selection.servers] if selection else None


def additions(launch: Launch, governed: str, confinement: Confinement | None) -> tuple[str, ...]:
    """The instructions that stay out of the bundle, so that one bundle serves every workspace."""
    sandbox = for_the_model(confinement, bool(launch.prepared_home)) if confinement else ""
    return governed, without_imports(sandbox)


def joined(*documents: str) -> str:
    return "\n\n".join(document.strip("\n") for document in documents if document.strip()) + "\n"


def degraded_note(degraded: Mapping[str, str]) -> str:
    lines = [f"- {step}: {printable(reason[:_MAX_REASON])}" for step, reason in degraded.items()]
    return "\n".join(
        [
            "This session's start was degraded. These startup steps did not load:",
            *lines,
            "Do not assume that you have what those steps supply, and tell the user if it matters to the task.",
        ]
    )


def status_section(degraded: Mapping[str, str]) -> str:
    """Says "healthy" outright, because a resumed conversation still holds any earlier note."""
    status = without_imports(degraded_note(degraded)) if degraded else "This session's start was healthy."
    return f"## Startup status\n\n{status}\nThis replaces any earlier startup status in the conversation."
