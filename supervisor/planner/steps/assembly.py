"""The `plan` step: from the other steps' values to what the hand-off carries out."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from harness_adapters.protocol import Setup
from policies.config.launch_policy import LaunchPolicy
from policies.formats.typed_lists import variable_in
from policies.sandbox.grants import CLIPBOARD_DISPLAY
from policies.steps import STARTUP, before_exec, class_of, in_order
from policies.world import expand
from supervisor.base.audit_log import user_name
from supervisor.base.environment import SEAT, SELECTORS, SENTINEL, limit_variables
from supervisor.base.version import VERSION
from supervisor.checkpoints.notices import notice_path
from supervisor.planner.card import cards_for
from supervisor.planner.launch import Launch
from supervisor.planner.private_files import PrivateFiles
from supervisor.planner.results import Outcome, degraded, warnings_in
from supervisor.planner.steps.checkpoints import checkpoints_for
from supervisor.planner.steps.composition import Composed
from supervisor.planner.steps.context import degraded_note
from supervisor.planner.steps.home import SessionHome, seat_name, seat_of
from supervisor.planner.steps.mcp import McpScope
from supervisor.planner.steps.sandbox import SeatReach
from supervisor.planner.steps.team import team_plan
from supervisor.planner.usage_limits import usage_limits
from supervisor.sandbox.explanation import for_the_audit
from supervisor.sandbox.features.feature import Confinement
from supervisor.sandbox.real_paths import RealPaths
from supervisor.sandbox.resolution import repository_of
from supervisor.storage.state import name_for

if TYPE_CHECKING:
    from policies.audit import PlannedFields, StepRecord
    from supervisor.base.plans import Plan
    from supervisor.base.seat_state import KeeperPlan, Parent

_ROLE_ONLY = ("card", "launch-pause", "selector-environment", "checkpoint")


class Decisions(NamedTuple):
    """The steps' values. One that failed or did not run has left its default."""

    launch: Launch
    policy: LaunchPolicy
    outcomes: Mapping[str, Outcome] = {}
    depth: int = 0
    confinement: Confinement | None = None
    gaps: tuple[str, ...] = ()
    composed: Composed = Composed()
    home: SessionHome = SessionHome()
    telemetry: Setup = Setup()
    scope: McpScope = McpScope()
    reach: SeatReach = SeatReach()

    @property
    def role(self) -> str | None:
        return self.launch.role_slug if self.launch.is_role else self.composed.role


def bare_plan(decided: Decisions) -> "Plan":
    """A plan that starts nothing. It is all that a refusal needs."""
    return {
        "steps": step_records(decided),
        "before_exec": before_exec(decided.policy.rules.steps),
        "after_exit": in_order("exit"),
        "notices": [],
        "record": record_fields(decided),
        "user": user_name(),
        "binary": "",
        "args": (),
        "args_at": 0,
        "switch": {},
        "assign": {},
        "cards": {},
        "card_seen": "",
        "pause": decided.policy.rules.pause,
        "pause_locked": "pause" in decided.policy.locks,
        "reach": None,
        "sandbox": None,
        "question": None,
        "keeper": None,
        "limits": {},
        "conversations": [],
        "checkpoints": None,
        "team": team_plan(decided.launch.world),
        "exit_notice": "",
    }


def assemble(decided: Decisions) -> "Plan":
    launch, files, bundle = decided.launch, PrivateFiles(decided.launch), decided.composed.bundle
    setup = _whole_setup(decided, files)
    # The user's display is closed, and a harness may be given the keeper's in its place.
    closed = decided.reach.closed_variables
    closed = {name: value for name, value in closed.items() if setup.env.get(name) != CLIPBOARD_DISPLAY}
    plan = bare_plan(decided)
    plan |= {
        "notices": [*_notices(decided), *(f"warning: {warning}" for warning in setup.warnings)],
        "binary": launch.program,
        "args": setup.args,
        "args_at": int(setup.after_verb and launch.arguments.verb is not None),
        "switch": dict(setup.env),
        "assign": closed | _seat_variables(decided, setup, files),
        "reach": decided.confinement.reach.as_data() if decided.confinement else None,
        "sandbox": decided.reach.spec,
        "question": decided.reach.question,
        "keeper": _keeper_plan(decided),
        "conversations": list(decided.reach.carriers),
    }
    plan["limits"] = usage_limits(launch, decided.policy)
    plan["assign"] |= limit_variables(plan["limits"])
    plan["checkpoints"], notices = checkpoints_for(launch, decided.policy, decided.confinement)
    plan["notices"] += notices
    plan["exit_notice"] = notice_path(str(launch.world.state), str(launch.workspace))
    if launch.is_role and bundle:
        warnings = len(warnings_in(decided.outcomes))
        plan["cards"] = cards_for(launch, bundle, decided.scope, decided.confinement, setup.withheld, warnings)
        seen = name_for((launch.role_slug, launch.harness.name, str(launch.workspace)))
        plan["card_seen"] = str(launch.world.state / "cards" / seen)
    return plan


def step_records(decided: Decisions) -> "dict[str, StepRecord]":
    """Every startup step as the audit has it. Those that are still to run are pending."""
    records: dict[str, StepRecord] = {}
    for step in STARTUP:
        is_idle = step.name in _ROLE_ONLY and not decided.launch.is_role
        outcome = decided.outcomes.get(step.name, Outcome("skipped" if is_idle else "pending"))
        records[step.name] = {
            "name": step.name,
            "class": class_of(step, decided.policy.rules.steps),
            "outcome": outcome.status,
            "reason": outcome.reason or None,
            "duration_ms": round(outcome.milliseconds, 2),
        }
    return records


def record_fields(decided: Decisions) -> "PlannedFields":
    launch, bundle = decided.launch, decided.composed.bundle
    return {
        "version": VERSION,
        "policy_digest": name_for((decided.policy.rules, sorted(decided.policy.locks))),
        "role": decided.role,
        "harness": launch.adapter.name if launch.adapter else launch.invocation.get("layout"),
        "cwd": str(launch.world.cwd),
        "workspace": str(launch.workspace),
        "home": str(decided.home.path) if decided.home.path else None,
        "bundle": str(bundle.directory) if bundle else None,
        "mcp": decided.scope.record,
        "sandbox": for_the_audit(decided.confinement, decided.gaps),
    }


def _whole_setup(decided: Decisions, files: PrivateFiles) -> Setup:
    launch, bundle = decided.launch, decided.composed.bundle
    seat = seat_of(launch, decided.confinement, decided.home, files)
    setup = decided.reach.own_sandbox + decided.scope.setup
    if launch.is_role and bundle and not decided.home.path:  # else `runtime-home` has done it
        setup += launch.harness.interface_setup(seat, seat_name(launch, bundle), bundle)
    setup += decided.home.setup + decided.telemetry
    if launch.adapter and (failed := degraded(decided.outcomes)):
        setup = launch.adapter.with_note(seat, setup, degraded_note(failed))
    return setup + decided.reach.setup


def _notices(decided: Decisions) -> list[str]:
    steps_by_cause = defaultdict(list)
    for name, cause in degraded(decided.outcomes).items():
        steps_by_cause[cause].append(name)
    lines: list[str] = []
    for name, outcome in decided.outcomes.items():
        lines += outcome.notices
        if outcome.status == "warned" and (steps := steps_by_cause[outcome.reason])[0] == name:
            lines.append(f"warning: {', '.join(f'{each} did not load' for each in steps)}: {outcome.reason}")
    if decided.launch.verbose:
        lines += [f"warning: {warning}" for warning in warnings_in(decided.outcomes)]
        if bundle := decided.composed.bundle:
            lines.append(f"bundle {bundle.directory.name}: {len(bundle.skills)} skills")
    return lines


def _seat_variables(decided: Decisions, setup: Setup, files: PrivateFiles) -> dict[str, str | None]:
    launch, bundle = decided.launch, decided.composed.bundle
    if launch.invocation["form"] == "converge":
        return {SENTINEL: "1"}
    if launch.invocation["form"] == "refresh":
        return {SENTINEL: "1", "AGENT_GIT_ATTRIBUTION_ROLE": decided.role}
    return {
        SENTINEL: "1",
        "AGENT_COMPOSE_LAUNCH_DEPTH": str(decided.depth),
        "AGENT_GIT_ATTRIBUTION_ROLE": launch.invocation["role"],
        "AGENT_COMPOSE_SESSION_BUNDLE": str(bundle.directory) if bundle else None,
        "AGENT_COMPOSE_SESSION_LAYOUT": launch.harness.name if bundle else None,
        SEAT: _describe_seat(decided, setup, files),
        **dict.fromkeys(SELECTORS),
    }


def _describe_seat(decided: Decisions, setup: Setup, files: PrivateFiles) -> str | None:
    """Store the file that `whoami` and `statusline` read inside the seat, and return its path."""
    bundle = decided.composed.bundle
    git = decided.confinement and decided.confinement.git
    description = {
        **record_fields(decided),
        "name": seat_name(decided.launch, bundle),
        "purpose": bundle and bundle.identity.purpose,
        "color": bundle and bundle.identity.color,
        "depth": decided.depth,
        "skills": sorted(bundle.skills) if bundle else [],
        "withheld": setup.withheld,
        "degraded": degraded(decided.outcomes),
        "private_files": [
            str(path)
            for path in (*decided.home.files, *decided.scope.files, *decided.scope.gateways_files, *files.paths)
        ]
        + list(map(str, decided.reach.files))
        + ([git["stand_ins"]] if git else []),
    }
    try:
        return str(files("notes", ".json", json.dumps(description)))
    except OSError:
        decided.launch.world.distrust()
        return None


def _keeper_plan(decided: Decisions) -> "KeeperPlan | None":
    """A keeper costs an unconfined refresh a tenth of its time, so that has one only for limits or a team."""
    launch, seat = decided.launch, decided.confinement
    if not (
        seat or launch.is_role or team_plan(launch.world) or usage_limits(launch, decided.policy).keys() - {"children"}
    ):
        return None
    real = RealPaths(launch.world)
    repository = seat.reach.repository if seat else repository_of(launch.world, real, real.of(launch.workspace))
    return {
        "depth": decided.depth,
        "repository": str(repository),
        "as_parent": _as_parent(decided, seat) if seat else None,
        "gateway": decided.scope.gateway,
    }


def _as_parent(decided: Decisions, seat: Confinement) -> "Parent":
    launch, terms = decided.launch, seat.terms
    # A child in another worktree hides both its own matches and this workspace's.
    paths = [pattern for pattern in terms.hide if not variable_in(pattern)]
    hide = (*terms.hide, *(str(expand(launch.world, pattern, launch.workspace)) for pattern in paths))
    mode = "landlock" if seat.backend.name == "landlock" else "auto"
    return {
        "terms": terms._replace(mode=mode, hide=hide, network=seat.reach.network, notices=())._asdict(),
        "servers": decided.scope.tools,
        "harness": launch.adapter.name if launch.adapter else None,
        "workspace": str(launch.workspace),
        "repositories": list(map(str, launch.given_repositories)),
        "home": str(seat.private or ""),
        "git": seat.git,
        "inside": False,
    }
