"""The usage limits of one launch, from its policy, its flags and the seat that started it."""

from policies.config.launch_policy import LaunchPolicy
from policies.config.usage_limits import Amounts, amounts_typed, limits_in_force
from policies.errors import BadInput
from supervisor.base.environment import SENTINEL, USAGE_LIMITS
from supervisor.base.invocation import LIMIT_FLAGS
from supervisor.planner.launch import Launch


def usage_limits(launch: Launch, policy: LaunchPolicy) -> Amounts:
    return limits_in_force(policy, amounts_typed(launch.invocation.get("limits", {})), _parents(launch))


def _parents(launch: Launch) -> Amounts:
    """A sandboxed parent cannot choose the variable: its keeper sets it for each child."""
    text = launch.world.variable(SENTINEL) and launch.world.variable(USAGE_LIMITS)
    try:
        amounts = {key: float(amount) for key, amount in (entry.split("=") for entry in (text or "").split())}
    except ValueError:
        raise BadInput(f"{USAGE_LIMITS} was changed, and cannot be read; set it back") from None
    return {key: amount for key, amount in amounts.items() if key in LIMIT_FLAGS.values()}
