"""The steps that decide whether a launch can happen at all, whatever policy says."""

import contextlib
import os

from policies.errors import BadInput
from supervisor.base.environment import SENTINEL
from supervisor.planner.launch import Launch
from supervisor.planner.plan_cache import hold_off_collection
from supervisor.planner.results import Result
from supervisor.roles.projection_records import projected_bundle
from supervisor.storage.atomic import make_private_directory
from supervisor.storage.state import adopt_former_state, former_state

MAX_DEPTH = 1


def launch_depth(launch: Launch) -> Result[int]:
    text = launch.world.variable("AGENT_COMPOSE_LAUNCH_DEPTH") or "0"
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise BadInput(f"AGENT_COMPOSE_LAUNCH_DEPTH is {text!r}, not a whole number; unset it")
    depth = int(text) + 1 if launch.world.variable(SENTINEL) else 0
    if depth > MAX_DEPTH:
        raise BadInput("a seat that another seat started cannot start a third; launch it from the first seat")
    return Result(depth)


def state_directory(launch: Launch, timeout: float) -> Result[None]:
    world = launch.world
    if launch.dry_run and (former := former_state(world)):
        raise BadInput(f"{former} has to move to {world.state}, which a dry run does not do; run agent-compose doctor")
    adopt_former_state(world)
    if not os.path.lexists(world.state):
        make_private_directory(world.state)
    if world.kind(world.state) != "directory":
        raise BadInput(f"{world.state} is not a directory; move it out of the way")
    # Now, because Landlock opens only what exists when the reach is fixed. Without them a launch only says less.
    # `secrets` must be hidden from the seat's start, as keepers will put their control keys in it.
    # So must `checkpoints`.
    for folder in () if launch.dry_run else ("authorities", "cards", "notes", "secrets", "checkpoints"):
        with contextlib.suppress(OSError):
            make_private_directory(world.state / folder)
    world.kind(world.state / "secrets")  # recorded, so that a launch plans afresh if it is deleted
    world.kind(world.state / "checkpoints")
    hold_off_collection(world, timeout / 6)  # well within the step's time, so that a stuck `gc` stops no launch
    return Result(None)


def projection_guard(launch: Launch, depth: int) -> Result[None]:
    """Keep a nested launch from replacing the projection that its parent is reading."""
    if not depth or launch.stages_home:
        return Result(None, skipped=True)
    world, target = launch.world, launch.prepared_home or launch.world.cwd
    there = projected_bundle(world.unrecorded(), target)
    world.distrust()  # this launch is about to change what it just read
    if there and world.variable("AGENT_COMPOSE_SESSION_BUNDLE") in (None, "", str(there)):
        raise BadInput(
            f"{target} holds the parent seat's projection; "
            "launch in another directory, or without --repo-scope and AGENT_COMPOSE_RUNTIME_HOME"
        )
    return Result(None)
