"""The `policy` step: the rules in force, and whether they allow this role, harness and command line."""

import os
from collections.abc import Callable
from pathlib import Path

from policies.config.launch_policy import LaunchPolicy, LaunchRules
from policies.errors import BadInput, Failure, cause_of, unknown
from policies.roles.host_config import host_config_path
from policies.roles.roster import Roster
from policies.world import World
from supervisor.base import audit_log, executable
from supervisor.config.policy import launch_policy
from supervisor.mcp.tool_limits import denied_tools, is_denied
from supervisor.planner.launch import Launch
from supervisor.planner.results import Result
from supervisor.planner.steps.team import require_packages, require_recent_pull, restore_and_say
from supervisor.planner.usage_limits import unheld_limits
from supervisor.roles.roster import load_roster

NO_POLICY = LaunchPolicy(LaunchRules.model_construct())


def policy(launch: Launch, check: Callable[[Launch, LaunchPolicy], None] | None = None) -> Result[LaunchPolicy]:
    """A refusal still has the rules as its value, since its audit record names them."""
    restore_and_say(launch)
    found = launch_policy(launch.world, remember=not launch.dry_run)
    result = Result(found, found.notices, classes=found.rules.steps)
    try:
        require_recent_pull(launch.world)
        if found.rules.steps.get("audit") == "refuse" and not launch.dry_run:
            _require_audit(launch)
        (check or (_check_role_launch if launch.is_role else _check_command))(launch, found)
        warnings = unheld_limits(launch, found)
    except (Failure, OSError) as error:
        return result._replace(failure=error)
    return result._replace(notices=(*result.notices, *warnings))


def _check_role_launch(launch: Launch, found: LaunchPolicy) -> None:
    _require_external_person(launch)
    try:
        roster = launch.roster
    except (BadInput, OSError):
        check_listed(found, "roles", launch.invocation["role"])  # the steps that need the roster report it
    else:
        if roster.slug_for(launch.invocation["role"]) is None:
            require_packages(launch.world, launch.invocation["role"])
        _check_role(found, roster, launch.invocation["role"])
    if "gate" in launch.invocation:
        return
    agent = launch.invocation.get("agent")
    check_listed(found, "harnesses", Path(agent).name if agent else launch.harness.name)
    if agent and (key := "mcp.deny" if found.rules.mcp.deny else found.forbids_caller_scope()):
        rule = f"launch.{key}{locked_by(found, key)}"
        raise BadInput(f"{rule} cannot be held for {agent}, which has no adapter; select another agent")
    if launch.harness.brings_own_scope(launch.arguments) and (key := found.forbids_caller_scope()):
        problem = "is false" if key == "mcp.callerScope" else "cannot be held for servers of your own"
        raise BadInput(f"launch.{key} {problem}{locked_by(found, key)}; drop your own MCP flags")
    if launch.spec_out:
        _forbid_denied_servers(launch, found)
    elif not agent:  # a dispatch has found that one
        _require_program(launch, launch.program)


def _check_command(launch: Launch, found: LaunchPolicy) -> None:
    """For `compose ... -- COMMAND`."""
    check_listed(found, "harnesses", Path(launch.invocation["command"]).name)
    if "request" in launch.invocation:
        host = launch.host  # it may forbid the fallback, so an unreadable one cannot be passed over
        if found.rules.roles is not None:
            from supervisor.roles.request import read_request, request_person

            request = read_request(launch.world, launch.path(launch.invocation["request"]))
            _check_role(found, load_roster(launch.world, request_person(launch.world, request, host)), request.role)
    elif found.rules.roles is not None:
        raise BadInput(f"launch.roles{locked_by(found, 'roles')} requires a role; use: acompose ROLE HARNESS")
    _forbid_denied_servers(launch, found)
    _require_program(launch, launch.invocation["command"])


def _require_audit(launch: Launch) -> None:
    """The hand-off writes the record, but by then a refusal would come after writes to the workspace."""
    if launch.spec_out:
        raise BadInput("policy requires the audit, which a launch spec cannot carry; launch without --spec-out")
    try:
        os.close(audit_log.open_log(str(launch.world.state)))
    except OSError as error:
        raise Failure(f"audit did not load, and policy requires it: {cause_of(error)}") from None


def _require_external_person(launch: Launch) -> None:
    if host_is_external_only(launch.world):
        try:
            _ = launch.host, launch.roster
        except (BadInput, OSError) as error:
            raise BadInput(f"the external-only person did not load: {cause_of(error)}") from None


def host_is_external_only(world: World) -> bool:
    """Read from the text, so that a typo elsewhere in the file cannot lift the policy."""
    path = host_config_path(world)
    text = world.read(path) if world.kind(path) == "file" else None
    return any(b"external-only" in line.partition(b"#")[0] for line in (text or b"").splitlines())


def _check_role(found: LaunchPolicy, roster: Roster, typed: str) -> None:
    if roster.slug_for(typed) is None and found.rules.roles is not None:
        raise BadInput(unknown("role", typed, {*filter(None, map(roster.slug_for, found.rules.roles))}))
    slug = roster.role(typed).slug
    if slug not in map(roster.slug_for, found.rules.roles or ()):
        check_listed(found, "roles", slug)


def check_listed(found: LaunchPolicy, key: str, name: str) -> None:
    allowed = getattr(found.rules, key)
    if allowed is not None and name not in allowed:
        choices = ", ".join(allowed) or "none"
        raise BadInput(f"launch.{key}{locked_by(found, key)} does not list {name!r}; choose from: {choices}")


def locked_by(found: LaunchPolicy, key: str) -> str:
    return f" (locked by {found.locks[key]})" if key in found.locks else ""


def _forbid_denied_servers(launch: Launch, found: LaunchPolicy) -> None:
    """A launch that we do not scope may go ahead only if the harness knows no denied server."""
    rules = found.rules.mcp
    if rules.deny and launch.adapter:
        launch.world.distrust()  # harnesses keep servers in state that is no part of a proof
        for server in launch.adapter.own_servers(launch.world):
            if (is_whole := is_denied(rules, server.name)) or any(denied_tools(rules, server.name)):
                what = "the server" if is_whole else "tools of the server"
                raise BadInput(
                    f"launch.mcp.deny forbids {what} {server.name!r} in {server.path}; "
                    f"remove it there, or use: acompose ROLE {launch.adapter.name}"
                )


def _require_program(launch: Launch, name: str) -> None:
    """The hand-off looks again at every launch. Looking now keeps a hopeless launch out of the workspace."""
    if not launch.dry_run:
        executable.find(name, [], {"PATH": launch.world.env.get("PATH", os.defpath)})
