"""Planning a child, and the recipe from which `send` plans it again under the policy of that day."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from harness_adapters import HARNESSES, adapter_for
from policies.dispatch.agents import Agent, Choice
from policies.errors import BadInput
from supervisor.base import channel
from supervisor.base.environment import LAUNCH_ID, SENTINEL, USAGE_LIMITS
from supervisor.base.invocation import decisive
from supervisor.base.messages import Task
from supervisor.base.terminal import say
from supervisor.dispatch.admission import admit
from supervisor.dispatch.child_files import Child, ChildFolder
from supervisor.dispatch.child_plan import ChildPlan, plan_child
from supervisor.dispatch.worktree_plan import Naming, plan_worktree
from supervisor.storage.atomic import replace_entry
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.seat_state import Parent

# These tie a child to the seat that dispatched it, whoever sends it a message later.
LINEAGE = (SENTINEL, LAUNCH_ID, "AGENT_COMPOSE_LAUNCH_DEPTH", USAGE_LIMITS)


class Recipe(TypedDict):
    """It holds neither the prompt nor the caller's other variables."""

    task: Task
    agent: dict[str, str]
    """The fields of its `Choice`."""
    parent: "Parent | None"
    checkout: str
    lineage: dict[str, str]


class Planned(NamedTuple):
    plan: ChildPlan
    recipe: Recipe
    resume: list[str]
    at_once: int | None
    """How many of the repository's children may run together."""


class Planner:
    """Making one checks that this agent may be dispatched. It then plans each of the agent's attempts."""

    def __init__(
        self,
        world: Recorder,
        table: dict[str, Agent],
        agent: Choice,
        task: Task,
        parent: "Parent | None",
        *,
        dry_run: bool,
    ) -> None:
        self._world, self._table, self._agent, self._parent = world, table, agent, parent
        if parent and (flags := _flags_that_widen(agent, task["args"])):
            raise BadInput(f"a sandboxed seat cannot give its child {flags[0]}; drop it, or add a row for the agent")
        self._admission = admit(
            world,
            agent,
            task["role"] or None,
            parent,
            dry_run=dry_run,
            bare=task["is_bare"],
            more_args=task["args"],
            allow=task["allow"],
            limits=task["limits"],
        )
        say(*self._admission.notices)

    def plan(self, task: Task, naming: Naming) -> Planned:
        world, agent, parent = self._world, self._agent, self._parent
        worktree = plan_worktree(world, task["name"], naming, Path(parent["workspace"]) if parent else None)
        plan = plan_child(world, worktree, self._table, self._admission, task["args"])
        plan.env.update({"AGENT_COMPOSE_CHILD": task["name"], "AGENT_COMPOSE_CHILD_GROUP": task["group"]})
        recipe: Recipe = {
            "task": {**task, "role": plan.role or ""},
            "agent": agent.model_dump(),
            "parent": parent,
            "checkout": str(worktree.repository.root),
            "lineage": {name: world.env[name] for name in LINEAGE if name in world.env},
        }
        resume = next((row.resume for row in self._table.values() if row.same_as(agent)), ())
        return Planned(plan, recipe, list(resume), self._admission.at_once)


def _flags_that_widen(agent: Choice, args: list[str]) -> list[str]:
    """Those that a launch takes for the user's own word on its reach, servers or settings."""
    if agent.binary not in HARNESSES:
        return []
    return [name for name, _ in decisive(args, ((), dict(adapter_for(agent.binary).grammar.flags)))[1]]


def save_recipe(world: Recorder, child: Child, recipe: Recipe) -> None:
    replace_entry(ChildFolder(world.state, child["id"]).recipe, channel.encode(recipe), 0o600)


def load_recipe(world: Recorder, child: Child) -> Recipe:
    recipe: Recipe = channel.decode(ChildFolder(world.state, child["id"]).recipe.read_bytes())
    return recipe
