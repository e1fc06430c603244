"""Plans that start nothing: `--dry-run` for people and programs, `--spec-out` for other launchers."""

import json
import shlex
from typing import TYPE_CHECKING

from policies.errors import Failure
from policies.world import expand
from supervisor.audit.members import fields_of
from supervisor.handoff import environment, terminal
from supervisor.planner.launch import Draft
from supervisor.planner.steps.context import model_tier
from supervisor.storage.atomic import write_file

if TYPE_CHECKING:
    from supervisor.handoff.plans import Plan


def _environment(changes: dict[str, str | None]) -> dict[str, object]:
    return {
        "env_set": {name: value for name, value in changes.items() if value is not None},
        "env_unset": [name for name, value in changes.items() if value is None],
    }


def print_dry_run(draft: Draft, plan: "Plan", args: list[str]) -> None:
    # The caller's arguments may hold secrets, and they pass through unchanged.
    rest = ["..."] if args[plan["args_at"] :] else []
    argv = [plan["binary"], *args[: plan["args_at"]], *plan["args"], *rest]
    changes = plan["switch"] | plan["assign"]
    if "json" in draft.invocation:
        steps = [dict(zip(("name", "class", "outcome", "reason"), step, strict=False)) for step in plan["steps"]]
        report = fields_of(plan["record"]) | {"argv": argv, **_environment(changes)}
        terminal.write(1, json.dumps(report | {"degraded": list(draft.degraded()), "steps": steps}, indent=2) + "\n")
        return
    lines = [
        f"{name:<29}{step_class:<8}{outcome:<9}{reason}".rstrip()
        for name, step_class, outcome, reason, _ in plan["steps"]
    ]
    lines += ["", *(f"{name}={shlex.quote(value)}" for name, value in changes.items() if value is not None)]
    lines += [f"unset {name}" for name, value in changes.items() if value is None and name in draft.world.env]
    lines.append(shlex.join(argv))
    terminal.write(1, plan["cards"].get("none", "") + "".join(f"{terminal.printable(line)}\n" for line in lines))


def write_spec(draft: Draft, plan: "Plan") -> None:
    if not draft.bundle:
        raise Failure("there is no composition, so no spec was written; fix role-composition first")
    # The caller makes the switch to a home that it prepared; for ours it needs the harness's variables too.
    changes = (plan["switch"] if draft.stages_home else {}) | plan["assign"]
    # With the way back to the real home, or a launch from inside the seat would escape policy and the audit.
    homes = {name: value for name, value in plan["switch"].items() if value and value.startswith(str(draft.home))}
    switched = dict(draft.world.env)
    environment.switch(switched, dict(homes))
    changes |= {
        name: value for name, value in switched.items() if name.startswith((environment.SWITCHED, environment.OUTER))
    }
    if draft.stages_home and not draft.home:
        raise Failure("there is no session home, so no spec was written; fix runtime-home first")
    spec = {
        "format": "agent-compose.launch-spec.v1",
        "role": draft.invocation["role"],
        "harness": draft.harness.name,
        "model_tier": model_tier(draft),
        "seat_name": draft.seat_name,
        "bundle_dir": str(draft.bundle.directory),
        "bundle_reused": draft.bundle.reused,
        "projected": draft.projected,
        "warnings": sorted(set(draft.warnings)),
        "degraded": list(draft.degraded()),
        # Callers make this HOME, which a staged home is not fit to be.
        "runtime_home": str(draft.seat.prepared_home or ""),
        **_environment(changes),
    }
    write_file(expand(draft.world, draft.invocation["spec_out"], draft.world.cwd), json.dumps(spec, indent=2) + "\n")
