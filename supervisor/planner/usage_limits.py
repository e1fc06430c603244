"""The usage limits of one launch, from its policy, its flags and the seat that started it."""

from policies.config.launch_policy import LaunchPolicy
from policies.config.usage_limits import Amounts, amounts_typed, flag_of, limits_in_force
from policies.errors import BadInput
from supervisor.base.environment import SENTINEL, USAGE_LIMITS
from supervisor.base.invocation import LIMIT_FLAGS
from supervisor.planner.launch import Launch


def usage_limits(launch: Launch, policy: LaunchPolicy) -> Amounts:
    return limits_in_force(policy, amounts_typed(launch.invocation.get("limits", {})), _parents(launch))


def unheld_limits(launch: Launch, policy: LaunchPolicy) -> list[str]:
    """A warning for each limit that this launch cannot hold. One that is locked or was given as a flag refuses it."""
    limits, agent = usage_limits(launch, policy), launch.invocation.get("agent")
    reasons = (
        {"dollars": f"{agent} does not publish what it costs"} if agent and "gate" not in launch.invocation else {}
    )
    if launch.spec_out:
        reasons = dict.fromkeys(limits.keys() - {"children"}, "a launch spec has no keeper")
    warnings = []
    for key in sorted(reasons.keys() & limits.keys()):
        problem = f"launch.limits.{key} cannot be held, as {reasons[key]}"
        if locker := policy.locks.get(f"limits.{key}"):
            remedy = "launch without --spec-out" if launch.spec_out else "select another agent"
            raise BadInput(f"{problem}, and it is locked by {locker}; {remedy}")
        if key in launch.invocation.get("limits", {}):
            raise BadInput(f"{problem}; leave out {flag_of(key)}")
        warnings.append(f"warning: {problem}")
    return warnings


def _parents(launch: Launch) -> Amounts:
    """A sandboxed parent cannot choose the variable: its keeper sets it for each child."""
    text = launch.world.variable(SENTINEL) and launch.world.variable(USAGE_LIMITS)
    try:
        amounts = {key: float(amount) for key, amount in (entry.split("=") for entry in (text or "").split())}
    except ValueError:
        raise BadInput(f"{USAGE_LIMITS} was changed, and cannot be read; set it back") from None
    return {key: amount for key, amount in amounts.items() if key in LIMIT_FLAGS.values()}
