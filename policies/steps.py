"""The startup steps. A step that shapes behaviour warns; one that bounds reach refuses."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

StepClass = Literal["warn", "refuse"]
Phase = Literal["planner", "hand-off"]


class Step(NamedTuple):
    name: str
    step_class: StepClass
    phase: Phase
    after: tuple[str, ...] = ()


# In the order of all output. Every warn step comes after `policy`, which may raise it to refuse.
STEPS = (
    Step("launch-depth", "refuse", "planner"),
    Step("host-converge", "warn", "planner", ("sandbox",)),
    Step("state-directory", "refuse", "planner"),
    Step("policy", "refuse", "planner", ("launch-depth", "state-directory")),
    Step("person", "warn", "planner", ("policy",)),
    Step("operating-base", "warn", "planner", ("host-converge", "sandbox-hardening")),
    Step("workspace-context", "warn", "planner", ("sandbox-hardening",)),
    Step("projection-guard", "refuse", "planner", ("launch-depth",)),
    Step(
        "role-composition",
        "warn",
        "planner",
        ("person", "operating-base", "workspace-context", "projection-guard"),
    ),
    # It writes to the workspace, so it waits for everything else that could refuse.
    Step("role-composition-repo-scope", "refuse", "planner", ("mcp-scope",)),
    Step("card", "warn", "hand-off"),
    Step("launch-pause", "warn", "hand-off"),
    Step("selector-environment", "warn", "hand-off"),
    # The home's instructions say which steps are degraded, so it waits for every other step that could warn.
    Step("runtime-home", "warn", "planner", ("role-composition", "telemetry")),
    Step("telemetry", "warn", "planner", ("policy",)),
    Step("mcp-scope", "refuse", "planner", ("runtime-home",)),
    # The planner decides it and the hand-off enters it. Steps that read the workspace wait for what it hides.
    Step("sandbox", "refuse", "planner", ("policy",)),
    Step("sandbox-hardening", "warn", "planner", ("sandbox",)),
    Step("audit", "warn", "hand-off"),
)


def classes(raised: Mapping[str, str]) -> dict[str, StepClass]:
    """Each step's class. Policy may raise a warn step to refuse, never the reverse."""
    return {step.name: "refuse" if raised.get(step.name) == "refuse" else step.step_class for step in STEPS}
