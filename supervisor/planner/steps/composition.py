"""The steps of `compose ... -- COMMAND`, which refreshes and then runs the command in the real home."""

from pathlib import Path

from policies.errors import BadInput, Failure, cause_of
from policies.world import expand
from supervisor.compose.bundles import build_bundle
from supervisor.compose.layout_table import layout_named
from supervisor.compose.projection import last_known_good
from supervisor.compose.request import asks_external_only, read_request, request_composition, request_person
from supervisor.compose.roster import load_roster
from supervisor.planner.launch import Draft
from supervisor.planner.runner import Refusal
from supervisor.planner.steps import context, guards


def command_policy(draft: Draft) -> None:
    guards.load_policy(draft)
    rules = draft.policy.rules
    guards.check_listed(draft, "harnesses", Path(draft.invocation["command"]).name)
    if "request" in draft.invocation:
        _ = draft.host  # it may forbid the fallback, so an unreadable one cannot be passed over
        if rules.roles is not None:
            request = read_request(draft.world, _path(draft, draft.invocation["request"]))
            roster = load_roster(draft.world, request_person(draft.world, request, draft.host))
            guards.check_role(draft, roster.role(request.role).slug, [roster.slug_for(name) for name in rules.roles])
    elif rules.roles is not None:
        raise BadInput(f"launch.roles{guards.locked_by(draft, 'roles')} requires a role; use: acompose ROLE HARNESS")
    guards.forbid_denied_servers(draft)
    guards.require_program(draft, draft.invocation["command"])


def converge_or_abort(draft: Draft) -> bool:
    try:
        return context.host_converge(draft)
    except (Failure, OSError) as error:
        raise Refusal(cause_of(error)) from None


def request_composition_or_fallback(draft: Draft) -> None:
    world, invocation = draft.world, draft.invocation
    path, target = _path(draft, invocation["request"]), _path(draft, invocation.get("target", "."))
    role = None
    try:
        request = read_request(world, path)
        role = request.role
        roster = load_roster(world, request_person(world, request, draft.host))
        role = roster.role(role).slug
        composition, warnings = request_composition(world, request, roster)
        bundle = build_bundle(
            world, roster, composition, _path(draft, invocation["out"]) if "out" in invocation else None
        )
        context.project_bundle(draft, bundle, invocation["layout"], "repo", target, path)
    except Exception as error:
        raise _fall_back(draft, error, path, target, role) from None
    draft.composed, draft.composed_role = bundle, role
    draft.notify(
        "role-composition",
        *(f"warning: {warning}" for warning in (*warnings, *bundle.warnings)),
        f"refreshed {role} into {target} ({invocation['layout']}, bundle {bundle.directory.name})",
    )


def _fall_back(draft: Draft, error: Exception, request: Path, target: Path, role: str | None) -> Failure:
    """The failure to report: a warning if the last projection can stand in, else a refusal."""
    cause = cause_of(error)
    try:
        if (draft.host and draft.host.person_policy) or asks_external_only(draft.world, request):
            return Refusal(f"{cause} (external-only forbids using an earlier projection)")
        layout = layout_named(draft.world, draft.invocation["layout"])
        last_known_good(draft.world, target, layout, role, request=request)
    except Exception as unusable:  # whatever went wrong, nothing has vouched for that projection
        why = cause_of(unusable)
        return Refusal(cause if why == cause else f"{cause} (no last known good projection: {why})")
    kind = BadInput if isinstance(error, BadInput) else Failure
    return kind(f"{cause} (using the last known good projection)")


def _path(draft: Draft, text: str) -> Path:
    return expand(draft.world, text, draft.world.cwd)
