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


STEPS = (
    Step("launch-depth", "refuse", "planner"),
    Step("state-directory", "refuse", "planner"),
    Step("policy", "refuse", "planner", ("state-directory",)),
    Step("host-converge", "warn", "planner", ("launch-depth", "policy")),
    Step("person", "warn", "planner", ("state-directory",)),
    Step("operating-base", "warn", "planner", ("state-directory",)),
    Step("workspace-context", "warn", "planner", ("policy", "person")),
    Step("projection-guard", "refuse", "planner", ("launch-depth",)),
    Step(
        "role-composition",
        "warn",
        "planner",
        ("host-converge", "operating-base", "workspace-context", "projection-guard"),
    ),
    # It writes to the workspace, so nothing that could refuse is left when it starts.
    Step("role-composition-repo-scope", "refuse", "planner", ("mcp-scope",)),
    Step("card", "warn", "hand-off"),
    Step("launch-pause", "warn", "hand-off"),
    Step("selector-environment", "warn", "hand-off"),
    Step("runtime-home", "warn", "planner", ("role-composition", "telemetry")),
    Step("telemetry", "warn", "planner", ("state-directory",)),
    Step("mcp-scope", "refuse", "planner", ("runtime-home",)),
    Step("audit", "warn", "hand-off"),
)


def classes(raised: Mapping[str, str]) -> dict[str, StepClass]:
    """Each step's class. Policy may raise a warn step to refuse, never the reverse."""
    return {step.name: "refuse" if raised.get(step.name) == "refuse" else step.step_class for step in STEPS}
