"""Plans that start nothing: `--dry-run` for people and programs, `--spec-out` for other launchers."""

import json
import shlex
from typing import TYPE_CHECKING

from policies.errors import Failure
from supervisor.base import environment, stand_ins, terminal
from supervisor.base.seat_variables import card_with_count, secret_changes
from supervisor.planner.results import degraded, warnings_in
from supervisor.planner.steps.assembly import Decisions
from supervisor.planner.steps.home import seat_name
from supervisor.storage.atomic import write_file

if TYPE_CHECKING:
    from policies.audit import StepRecord
    from supervisor.base.plans import Plan


def _environment(changes: dict[str, str | None]) -> dict[str, object]:
    return {
        "env_set": {name: value for name, value in changes.items() if value is not None},
        "env_unset": [name for name, value in changes.items() if value is None],
    }


def _described(step: "StepRecord") -> dict[str, str]:
    return {"name": step["name"], "class": step["class"], "outcome": step["outcome"], "reason": step["reason"] or ""}


def print_dry_run(decided: Decisions, plan: "Plan", args: list[str]) -> None:
    launch = decided.launch
    # The caller's arguments may hold secrets, and they pass through unchanged.
    rest = ["..."] if args[plan["args_at"] :] else []
    argv = [plan["binary"], *args[: plan["args_at"]], *plan["args"], *rest]
    changes = secret_changes(launch.world.env, plan) | plan["switch"] | plan["assign"]
    if plan["reach"]:
        changes |= stand_ins.in_variables(launch.world.env, plan["reach"])
    if "json" in launch.invocation:
        steps = [_described(step) for step in plan["steps"].values()]
        report = {**plan["record"], "limits": plan["limits"], "argv": argv, **_environment(changes)}
        terminal.write(
            1, json.dumps(report | {"degraded": list(degraded(decided.outcomes)), "steps": steps}, indent=2) + "\n"
        )
        return
    lines = [
        "{name:<29}{class:<8}{outcome:<9}{reason}".format_map(_described(step)).rstrip()
        for step in plan["steps"].values()
    ]
    lines += ["", *(f"{name}={shlex.quote(value)}" for name, value in changes.items() if value is not None)]
    lines += [f"unset {name}" for name, value in changes.items() if value is None and name in launch.world.env]
    lines.append(shlex.join(argv))
    card = card_with_count(plan["cards"].get("none", ""), launch.world.env, plan)
    terminal.write(1, card + "".join(f"{terminal.printable(line)}\n" for line in lines))


def write_spec(decided: Decisions, plan: "Plan") -> None:
    launch, bundle, home = decided.launch, decided.composed.bundle, decided.home.path
    if not bundle:
        raise Failure("there is no composition, so no spec was written; fix role-composition first")
    # The caller makes the switch to a home that it prepared; for ours it needs the harness's variables too.
    changes = (plan["switch"] if launch.stages_home else {}) | plan["assign"]
    # With the way back to the real home, or a launch from inside the seat would escape policy and the audit.
    homes = {name: value for name, value in plan["switch"].items() if value and value.startswith(str(home))}
    switched = dict(launch.world.env)
    environment.switch(switched, dict(homes))
    changes |= {
        name: value for name, value in switched.items() if name.startswith((environment.SWITCHED, environment.OUTER))
    }
    if launch.stages_home and not home:
        raise Failure("there is no session home, so no spec was written; fix runtime-home first")
    spec = {
        "format": "agent-compose.launch-spec.v1",
        "role": launch.invocation["role"],
        "harness": launch.harness.name,
        "model_tier": launch.model_tier,
        "seat_name": seat_name(launch, bundle),
        "bundle_dir": str(bundle.directory),
        "bundle_reused": bundle.reused,
        "projected": decided.composed.projected,
        "warnings": warnings_in(decided.outcomes),
        "degraded": list(degraded(decided.outcomes)),
        # Callers make this HOME, which a staged home is not fit to be.
        "runtime_home": str(home if home and launch.prepared_home else ""),
        **_environment(changes),
    }
    write_file(launch.path(launch.invocation["spec_out"]), json.dumps(spec, indent=2) + "\n")
