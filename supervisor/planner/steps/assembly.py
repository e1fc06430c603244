"""From a finished draft to the plan."""

import contextlib
import json
from collections import defaultdict
from typing import TYPE_CHECKING, Literal

from harness_adapters.protocol import Setup
from policies.servers import FoundServer
from policies.steps import STEPS, classes
from policies.world import abbreviate
from supervisor.audit.account import user_name
from supervisor.audit.members import members_of
from supervisor.compose.card import boundary_row, identity_card
from supervisor.handoff.environment import SEAT, SELECTORS, SENTINEL
from supervisor.inventory.selection import Selection, admit_command
from supervisor.planner.launch import Draft
from supervisor.planner.note import degraded_note
from supervisor.planner.steps import sandbox
from supervisor.sandbox.explanation import card_rows, for_the_audit
from supervisor.storage.atomic import make_private_directory
from supervisor.storage.names import name_for
from supervisor.version import VERSION

if TYPE_CHECKING:
    from supervisor.handoff.plans import Plan

_ROLE_ONLY = ("card", "launch-pause", "selector-environment")
_MAX_LEFT_OUT_ROWS = 5
_COLOR_DEPTHS: tuple[Literal["none", "256", "true"], ...] = ("none", "256", "true")


def is_refused(draft: Draft) -> bool:
    return any(result.outcome == "refused" for result in draft.results.values())


def assemble(draft: Draft) -> "Plan":
    is_role, refused = draft.invocation["form"] == "role", is_refused(draft)
    setup = Setup() if refused else _whole_setup(draft)
    if not refused:
        setup += sandbox.fit_out(draft)
    step_classes = classes(draft.policy.rules.steps)
    return {
        "steps": [
            (name, step_classes[name], "skipped", "", 0)
            if name in _ROLE_ONLY and not is_role
            else (name, step_classes[name], result.outcome, result.reason, result.milliseconds)
            for name, result in draft.results.items()
        ],
        "notices": [*_notices(draft), *(f"warning: {warning}" for warning in setup.warnings)],
        "record": members_of(record_fields(draft)),
        "user": user_name(),
        "binary": draft.harness.binary(draft.world) if is_role else draft.invocation["command"],
        "args": setup.args,
        "args_at": int(setup.after_verb and draft.arguments.verb is not None),
        "switch": dict(setup.env),
        "assign": {} if refused else sandbox.closed_variables(draft) | seat_variables(draft, setup),
        "cards": _cards(draft, setup) if is_role and not refused else {},
        "card_seen": _card_seen(draft) if is_role and not refused else "",
        "pause": draft.policy.rules.pause,
        "pause_locked": "pause" in draft.policy.locks,
        "sandbox": None if refused else sandbox.spec(draft),
        "keeper": None if refused else sandbox.duties(draft),
    }


def _whole_setup(draft: Draft) -> Setup:
    setup = draft.setups.get("mcp-scope", Setup())
    if draft.invocation["form"] == "role" and draft.bundle and not draft.home:  # else `runtime-home` has done it
        setup += draft.harness.present(draft.seat, draft.seat_name, draft.bundle)
    if draft.settled and draft.home:
        setup += draft.settled[1]
    setup += draft.setups.get("telemetry", Setup())
    if draft.adapter and draft.degraded():
        setup = draft.adapter.tell(draft.seat, setup, degraded_note(draft.degraded()))
    return setup


def _notices(draft: Draft) -> list[str]:
    if is_refused(draft):
        return []  # which other steps finished first is a matter of timing, and the audit record has them
    steps_by_cause = defaultdict(list)
    for name, cause in draft.degraded().items():
        steps_by_cause[cause].append(name)
    lines: list[str] = []
    for step in STEPS:
        lines += draft.notices.get(step.name, ())
        for cause, steps in steps_by_cause.items():
            if steps[0] == step.name:
                lines.append(f"warning: {', '.join(f'{name} did not load' for name in steps)}: {cause}")
    if draft.verbose:
        lines += [f"warning: {warning}" for warning in sorted(set(draft.warnings))]
        if draft.bundle:
            lines.append(f"bundle {draft.bundle.directory.name}: {len(draft.bundle.skills)} skills")
    return lines


def record_fields(draft: Draft) -> dict[str, object]:
    is_role = draft.invocation["form"] == "role"
    return {
        "version": VERSION,
        "policy_digest": name_for((draft.policy.rules, sorted(draft.policy.locks))),
        "role": draft.role_slug if is_role else draft.composed_role,
        "harness": draft.adapter.name if draft.adapter else draft.invocation.get("layout"),
        "cwd": draft.world.cwd,
        "workspace": draft.workspace,
        "home": draft.home,
        "bundle": draft.bundle and draft.bundle.directory,
        "mcp": {
            "selected": [server.name for server in draft.scope.servers] if draft.scope else [],
            "omitted": sorted([*draft.scope.omitted, *(each.name for each in draft.left_out)]) if draft.scope else [],
        },
        "sandbox": for_the_audit(draft.confinement, draft.sandbox_gaps),
    }


def seat_variables(draft: Draft, setup: Setup) -> dict[str, str | None]:
    if draft.invocation["form"] == "converge":
        return {SENTINEL: "1"}
    if draft.invocation["form"] == "refresh":
        return {SENTINEL: "1", "AGENT_GIT_ATTRIBUTION_ROLE": draft.composed_role}
    return {
        SENTINEL: "1",
        "AGENT_COMPOSE_LAUNCH_DEPTH": str(draft.depth),
        "AGENT_GIT_ATTRIBUTION_ROLE": draft.invocation["role"],
        "AGENT_COMPOSE_SESSION_BUNDLE": str(draft.bundle.directory) if draft.bundle else None,
        "AGENT_COMPOSE_SESSION_LAYOUT": draft.harness.name if draft.bundle else None,
        SEAT: _describe_seat(draft, setup),
        **dict.fromkeys(SELECTORS),
    }


def _describe_seat(draft: Draft, setup: Setup) -> str | None:
    """The file that `whoami` and `statusline` read inside the seat."""
    identity = draft.bundle and draft.bundle.identity
    description = {
        **record_fields(draft),
        "name": draft.seat_name,
        "purpose": identity and identity.purpose,
        "color": identity and identity.color,
        "depth": draft.depth,
        "skills": sorted(draft.bundle.skills) if draft.bundle else [],
        "withheld": setup.withheld,
        "degraded": draft.degraded(),
        "private_files": draft.private_files,
    }
    try:
        return str(draft.seat.store("notes", ".json", json.dumps(description, default=str)))
    except OSError:
        draft.world.distrust()
        return None


def _cards(draft: Draft, setup: Setup) -> dict[str, str]:
    if not draft.bundle:
        return {}
    rows = [
        boundary_row(draft.roster.duties_of(draft.role)),
        ("workspace", abbreviate(draft.world, draft.workspace)),
        ("skills", _some(sorted(draft.bundle.skills))),
    ]
    if draft.scope:
        rows.append(("mcp", _some([server.name for server in draft.scope.servers])))
        rows += _left_out_rows(draft.scope, draft.left_out)
    rows += card_rows(draft.confinement)
    rows += [("withheld", phrase) for phrase in dict.fromkeys(setup.withheld)]
    if draft.warnings:
        rows.append(("warnings", f"{len(set(draft.warnings))} (AGENT_COMPOSE_VERBOSE=1 shows them)"))
    return {depth: identity_card(draft.bundle.identity, draft.harness.name, rows, depth) for depth in _COLOR_DEPTHS}


def _left_out_rows(scope: Selection, found: list[FoundServer]) -> list[tuple[str, str]]:
    """Each server that was left out, with the command that admits it or else the reason."""
    remedies = {**scope.omitted, **scope.admissions, **{each.name: admit_command(each, scope.role) for each in found}}
    rows = [("left out", f"{name}: {remedy}") for name, remedy in remedies.items()]
    rest = list(remedies)[_MAX_LEFT_OUT_ROWS:]
    return rows[:_MAX_LEFT_OUT_ROWS] + ([("left out", f"{_some(rest)}: see agent-compose mcp")] if rest else [])


def _some(names: list[str], shown: int = 6) -> str:
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return (", ".join(names[:shown]) or "none") + more


def _card_seen(draft: Draft) -> str:
    folder = draft.world.state / "cards"
    if not draft.dry_run:
        with contextlib.suppress(OSError):  # without it the gate only shows more often
            make_private_directory(folder)
    return str(folder / name_for((draft.role_slug, draft.harness.name, str(draft.workspace))))
