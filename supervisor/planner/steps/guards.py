"""The steps that decide whether a launch may happen at all."""

import os
from collections.abc import Collection

from policies.errors import BadInput, Failure, cause_of
from policies.host_config import host_config_path
from policies.world import World
from supervisor.compose.projection_records import projected_bundle
from supervisor.config.policy import launch_policy
from supervisor.handoff import audit_log, executable
from supervisor.handoff.environment import SENTINEL
from supervisor.handoff.invocation import Stop
from supervisor.inventory.selection import is_denied
from supervisor.planner.launch import Draft
from supervisor.storage.atomic import make_private_directory
from supervisor.storage.state import adopt_former_state, former_state

MAX_DEPTH = 1


def launch_depth(draft: Draft) -> None:
    text = draft.world.variable("AGENT_COMPOSE_LAUNCH_DEPTH") or "0"
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise BadInput(f"AGENT_COMPOSE_LAUNCH_DEPTH is {text!r}, not a whole number; unset it")
    draft.depth = int(text) + 1 if draft.world.variable(SENTINEL) else 0
    if draft.depth > MAX_DEPTH:
        raise BadInput("a seat that another seat started cannot start a third; launch it from the first seat")


def state_directory(draft: Draft) -> None:
    world = draft.world
    if draft.dry_run and (former := former_state(world)):
        raise BadInput(f"{former} has to move to {world.state}, which a dry run does not do; run agent-compose doctor")
    adopt_former_state(world)
    if not os.path.lexists(world.state):
        make_private_directory(world.state)
    if world.kind(world.state) != "directory":
        raise BadInput(f"{world.state} is not a directory; move it out of the way")


def role_policy(draft: Draft) -> None:
    load_policy(draft)
    require_external_person(draft)
    try:
        roster = draft.roster
    except (BadInput, OSError):
        check_role(draft, draft.invocation["role"], ())  # the steps that need the roster report it
    else:
        allowed = [roster.slug_for(name) for name in draft.policy.rules.roles or ()]
        check_role(draft, draft.role.slug, allowed)
    check_listed(draft, "harnesses", draft.harness.name)
    if draft.harness.brings_own_scope(draft.arguments) and not draft.policy.rules.mcp.caller_scope:
        raise BadInput(f"launch.mcp.callerScope is false{locked_by(draft, 'mcp.callerScope')}; drop your own MCP flags")
    if "spec_out" in draft.invocation:
        forbid_denied_servers(draft)
    else:
        require_program(draft, draft.harness.binary(draft.world))


def load_policy(draft: Draft) -> None:
    draft.policy = launch_policy(draft.world, remember=not draft.dry_run)
    draft.notify("policy", *draft.policy.notices)
    if draft.policy.rules.steps.get("audit") == "refuse" and not draft.dry_run:
        _require_audit(draft)


def _require_audit(draft: Draft) -> None:
    """The hand-off writes the record, but by then a refusal would come after writes to the workspace."""
    if "spec_out" in draft.invocation:
        raise BadInput("policy requires the audit, which a launch spec cannot carry; launch without --spec-out")
    try:
        os.close(audit_log.open_log(str(draft.world.state)))
    except OSError as error:
        raise Failure(f"audit did not load, and policy requires it: {cause_of(error)}") from None


def require_external_person(draft: Draft) -> None:
    if host_is_external_only(draft.world):
        try:
            _ = draft.host, draft.roster
        except (BadInput, OSError) as error:
            raise BadInput(f"the external-only person did not load: {cause_of(error)}") from None


def host_is_external_only(world: World) -> bool:
    """Read from the text, so that a typo elsewhere in the file cannot lift the policy."""
    path = host_config_path(world)
    text = world.read(path) if world.kind(path) == "file" else None
    return any(b"external-only" in line.partition(b"#")[0] for line in (text or b"").splitlines())


def check_role(draft: Draft, slug: str, also_allowed: Collection[str | None]) -> None:
    if slug not in also_allowed:
        check_listed(draft, "roles", slug)


def check_listed(draft: Draft, key: str, name: str) -> None:
    allowed = getattr(draft.policy.rules, key)
    if allowed is not None and name not in allowed:
        choices = ", ".join(allowed) or "none"
        raise BadInput(f"launch.{key}{locked_by(draft, key)} does not list {name!r}; choose from: {choices}")


def locked_by(draft: Draft, key: str) -> str:
    return f" (locked by {draft.policy.locks[key]})" if key in draft.policy.locks else ""


def forbid_denied_servers(draft: Draft) -> None:
    """A launch that we do not scope may go ahead only if the harness knows no denied server."""
    rules = draft.policy.rules.mcp
    if rules.deny and draft.adapter:
        draft.world.distrust()  # harnesses keep servers in state that is no part of a proof
        for server in draft.adapter.own_servers(draft.world):
            if is_denied(rules, server.name):
                raise BadInput(
                    f"launch.mcp.deny forbids the server {server.name!r} in {server.path}; "
                    f"remove it there, or use: acompose ROLE {draft.adapter.name}"
                )


def require_program(draft: Draft, name: str) -> None:
    """The hand-off looks again at every launch. Looking now keeps a hopeless launch out of the workspace."""
    if not draft.dry_run:
        try:
            executable.find(name, [], {"PATH": draft.world.env.get("PATH", os.defpath)})
        except Stop as stop:
            raise Failure(stop.message) from None


def projection_guard(draft: Draft) -> bool:
    """A nested launch must not replace the projection that its parent is reading."""
    if not draft.depth or draft.stages_home:
        return False
    target = draft.prepared_home or draft.world.cwd
    there = projected_bundle(draft.world.unrecorded(), target)
    draft.world.distrust()  # this launch is about to change what it just read
    if there and draft.world.variable("AGENT_COMPOSE_SESSION_BUNDLE") in (None, "", str(there)):
        raise BadInput(
            f"{target} holds the parent seat's projection; "
            "launch in another directory, or without --repo-scope and AGENT_COMPOSE_RUNTIME_HOME"
        )
    return True
