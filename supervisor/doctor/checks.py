"""The table of what `doctor` checks, in order."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from policies.errors import Failure
from policies.steps import classes
from policies.world import World
from supervisor.config.policy import launch_policy
from supervisor.doctor import config_checks, machine_checks, team_checks
from supervisor.doctor.finding import Finding, finding_from
from supervisor.doctor.own_setup import own_setup
from supervisor.doctor.path_dependencies import path_dependencies


class Check(NamedTuple):
    name: str
    run: Callable[[World], Iterable[Finding]]
    step: str | None = None
    """The startup step that fails when `run` raises. Its class decides between `warn` and `fail`."""


def run_checks(world: World, verify: bool = False, role: str | None = None) -> list[tuple[str, Finding]]:
    try:
        step_classes = classes(launch_policy(world, remember=False).rules.steps)
    except (Failure, OSError):
        step_classes = classes({})  # the policy check reports it
    findings = []
    trials = (
        Check("verify", machine_checks.verified),
        Check("your set-up", partial(own_setup, role=role), "mcp-scope"),
    )
    for check in (*CHECKS, *(trials if verify else ())):
        try:
            for finding in check.run(world):
                findings.append((check.name, finding))
        except (Failure, OSError) as error:
            refuses = step_classes.get(check.step or "") == "refuse"
            findings.append((check.name, finding_from("fail" if refuses else "warn", error)))
    return findings


CHECKS = (
    Check("state", machine_checks.state_directory, "state-directory"),
    Check("host config", config_checks.host_config, "person"),
    Check("policy", config_checks.policy, "policy"),
    Check("team", team_checks.team, "policy"),
    Check("roster", config_checks.roster, "mcp-scope"),
    Check("inventory", config_checks.inventory, "mcp-scope"),
    Check("harness", machine_checks.versions),
    Check("sandbox", machine_checks.sandbox, "sandbox"),
    Check("dependencies", path_dependencies),
    Check("audit log", machine_checks.audit_log, "audit"),
    Check("bytecode", machine_checks.bytecode),
)
