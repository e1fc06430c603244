"""The one table of a launch's steps. A step that shapes behaviour warns; one that bounds reach refuses."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

StepClass = Literal["warn", "refuse"]
StepOutcome = Literal["ok", "skipped", "warned", "refused", "cancelled", "pending"]
Phase = Literal["planner", "hand-off", "exit"]
"""Where a step runs: in the planner, just before the exec, or in the keeper once the seat has ended."""


class Step(NamedTuple):
    name: str
    step_class: StepClass
    phases: tuple[Phase, ...]
    after: tuple[str, ...] = ()
    """The steps that must end before it starts."""


POLICY = "policy"
PAUSE = "launch-pause"

# In the order of all output. A step that writes comes after `policy`, so that a refused launch changes nothing.
# One that reads the workspace comes after `sandbox`, so that it follows no link to what a seat may not see.
STEPS = (
    Step("launch-depth", "refuse", ("planner",)),
    Step("host-converge", "warn", ("planner",), ("sandbox",)),
    Step("state-directory", "refuse", ("planner",)),
    Step(POLICY, "refuse", ("planner",), ("launch-depth", "state-directory")),
    Step("person", "warn", ("planner",), ("state-directory",)),
    Step("operating-base", "warn", ("planner",), ("host-converge",)),
    Step("workspace-context", "warn", ("planner",), ("sandbox",)),
    Step("projection-guard", "refuse", ("planner",), ("launch-depth",)),
    # It may write to a prepared home or a workspace, so it waits for the steps that policy can make refuse.
    Step(
        "role-composition",
        "warn",
        ("planner",),
        ("person", "operating-base", "workspace-context", "projection-guard", "sandbox-hardening"),
    ),
    # It writes to the workspace, so it waits for the scope, which could refuse.
    Step("role-composition-repo-scope", "refuse", ("planner",), ("mcp-scope",)),
    # It is begun before all the hand-off's other steps, and only waited for here.
    Step("checkpoint", "warn", ("hand-off",), ("sandbox",)),
    Step("card", "warn", ("hand-off",), ("checkpoint",)),
    Step(PAUSE, "warn", ("hand-off",), ("card",)),
    Step("selector-environment", "warn", ("hand-off",)),
    # The home's instructions say which steps are degraded, so it waits for the others that could warn.
    Step("runtime-home", "warn", ("planner",), ("role-composition", "telemetry", "conversations")),
    Step("telemetry", "warn", ("planner",), ("state-directory",)),
    Step("mcp-scope", "refuse", ("planner",), ("runtime-home",)),
    Step("conversations", "warn", ("planner",), ("sandbox",)),
    # Those that were held since the plan was made. A confined process can no longer read them.
    Step("new-conversations", "warn", ("hand-off",)),
    # The planner decides it and the hand-off enters it.
    Step("sandbox", "refuse", ("planner", "hand-off"), (POLICY, "selector-environment", "new-conversations")),
    Step("sandbox-hardening", "warn", ("planner",), ("sandbox",)),
    Step("caches", "warn", ("planner",), ("runtime-home",)),
    Step("seat-reach", "refuse", ("planner",), ("caches", "conversations", "role-composition-repo-scope")),
    Step("plan", "refuse", ("planner",), ("seat-reach",)),
    # Last, so that the record holds every outcome and a launch abandoned at the pause leaves none.
    Step("audit", "warn", ("hand-off",), (PAUSE,)),
    # First, so that nothing of the seat's can undo the rest.
    Step("leftover-processes", "warn", ("exit",)),
    Step("branch", "warn", ("exit",), ("leftover-processes",)),
    Step("git-settings", "warn", ("exit",), ("branch",)),
    Step("placeholders", "warn", ("exit",), ("git-settings",)),
    Step("live-grants", "warn", ("exit",), ("placeholders",)),
    Step("seat-conversations", "warn", ("exit",), ("leftover-processes",)),
    Step("layer", "warn", ("exit",), ("live-grants",)),
    # After the merge, which adds what the seat saved in its home.
    Step("temporary-files", "warn", ("exit",), ("layer",)),
    Step("planted-code", "warn", ("exit",), ("placeholders",)),
    # After all that the keeper itself changes in the workspace.
    Step("exit-checkpoint", "warn", ("exit",), ("planted-code",)),
    Step("exit-notice", "warn", ("exit",), ("exit-checkpoint", "temporary-files")),
    # After all that changes anything here, so that whoever waits for the record finds it done.
    Step("exit-record", "warn", ("exit",), ("exit-notice", "seat-conversations", "layer", "temporary-files")),
    Step("team-upkeep", "warn", ("exit",), ("exit-record",)),
)
STARTUP = tuple(step for step in STEPS if "exit" not in step.phases)


def in_phase(phase: Phase) -> list[Step]:
    return [step for step in STEPS if phase in step.phases]


def all_before(name: str, table: Mapping[str, Step]) -> set[str]:
    """The steps of `table` that this one waits for, directly or not."""
    found: set[str] = set()
    pending = [name]
    while pending:
        more = {other for other in table[pending.pop()].after if other in table} - found
        found |= more
        pending += more
    return found


def in_order(phase: Phase) -> list[str]:
    """For a phase whose steps run one at a time."""
    table = {step.name: step for step in in_phase(phase)}
    return sorted(table, key=lambda name: len(all_before(name, table)))


def before_exec(raised: Mapping[str, str]) -> list[str]:
    """The hand-off's steps in order. Whatever can refuse comes before the pause."""
    order, by_name = in_order("hand-off"), classes(raised)
    pause = order.index(PAUSE)
    last = sorted(order[pause:], key=lambda name: name == PAUSE or by_name[name] == "warn")
    return order[:pause] + last


def class_of(step: Step, raised: Mapping[str, str]) -> StepClass:
    """Policy may raise a warn step to refuse, never the reverse."""
    return "refuse" if raised.get(step.name) == "refuse" else step.step_class


def classes(raised: Mapping[str, str]) -> dict[str, StepClass]:
    return {step.name: class_of(step, raised) for step in STARTUP}
