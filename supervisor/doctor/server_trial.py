"""Starting MCP servers as a seat of this workspace would, with no harness.

What they answer is remembered and what they download is kept, so the next launch does not wait for them.
"""

import os
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from harness_adapters import adapter_for
from harness_adapters.protocol import Arguments
from policies.errors import Failure, cause_of
from policies.mcp.servers import Server
from policies.mcp.tool_scope import permits
from policies.world import World, repository_root
from supervisor.base import environment
from supervisor.config.policy import launch_policy
from supervisor.doctor.config_checks import roster_of_a_launch
from supervisor.keeper.gateway.server_process import start_server
from supervisor.keeper.gateway.trial import try_server
from supervisor.keeper.startup import new_seat
from supervisor.mcp.selection import Selection, ServerTerms, seats_places, select_servers
from supervisor.mcp.workspace_code import code_in
from supervisor.planner.launch import Launch
from supervisor.planner.serving import serving
from supervisor.planner.steps.assembly import Decisions, bare_plan
from supervisor.planner.steps.guards import state_directory
from supervisor.planner.steps.sandbox import sandbox
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.invocation import Invocation
    from supervisor.base.seat_state import SeatState, ServedServer

_MAX_AT_ONCE = 8
_LOCK_SECONDS = 30


class Tried(NamedTuple):
    name: str
    role: str
    tools: list[str] | None = None
    """Those that the role gets. None if it did not answer."""
    cause: str = ""
    terms: ServerTerms | None = None
    """None if it was left out, and so not started."""
    answers_outside: bool | None = None
    """For a confined server that did not answer, if it was also started with no sandbox."""


class _PlannedTrial(NamedTuple):
    launch: Launch
    seat: "SeatState"
    repository: str
    served: "ServedServer"
    server: Server
    terms: ServerTerms


def can_try(world: World) -> bool:
    """What is remembered and downloaded belongs to a repository."""
    root = repository_root(world)
    return root is not None and not world.home.is_relative_to(root)


def try_servers(
    world: World, names: Iterable[str] | None = None, role: str | None = None, *, compare: bool = False
) -> list[Tried]:
    """Try each in the first role that gets it. With `compare`, one that fails is started with no sandbox too."""
    policy, roster = launch_policy(world, remember=False), roster_of_a_launch(world)
    wanted = None if names is None else set(names)
    trials: dict[str, _PlannedTrial] = {}
    left_out: dict[str, Tried] = {}
    for slug in (roster.role(each).slug for each in ([role] if role else policy.rules.roles or roster.roles)):
        selection = select_servers(
            world, roster, slug, policy.rules.mcp, is_confined=policy.rules.sandbox.mode != "off"
        )
        untried = (each for each in selection.servers if each.name not in trials)
        selection = selection._replace(servers=tuple(each for each in untried if wanted is None or each.name in wanted))
        if selection.servers:
            selection, planned = _planned(world, selection)
            trials |= {each.server.name: each for each in planned}
        left_out |= {
            name: Tried(name, slug, cause=why) for name, why in selection.omitted.items() if name not in left_out
        }
    with ThreadPoolExecutor(_MAX_AT_ONCE) as pool:
        tried = list(pool.map(partial(_run, compare=compare), trials.values()))
    return tried + [each for name, each in left_out.items() if name in (wanted or ()) and name not in trials]


def _planned(world: World, selection: Selection) -> tuple[Selection, list[_PlannedTrial]]:
    request: Invocation = {"form": "role", "role": selection.role, "harness": "shell"}
    launch = Launch(Recorder(environment.of_user(), world.cwd), request, adapter_for("shell"), Arguments(""))
    state_directory(launch, _LOCK_SECONDS).or_raise()
    policy = launch_policy(launch.world, remember=False)
    choice = sandbox(launch, policy).value
    if choice.question and not os.path.exists(choice.question["answer"]):
        raise Failure(f"no server was tried: {choice.question['cause']}; launch a seat here first")
    # The gateway's own client stands in for the harness, and there is no seat whose network could be joined.
    all_served = {name: terms._replace(is_direct=False) for name, terms in selection.terms.items()}
    made = serving(launch, policy, choice, selection._replace(terms=all_served), has_seat=False)
    if not (made.selection and made.gateway):
        return made.selection or selection, []
    seat = new_seat(request, [], launch.world.env, bare_plan(Decisions(launch, policy)), os.urandom(8).hex())
    pairs = zip(made.gateway["servers"], made.selection.servers, strict=True)
    trial = partial(_PlannedTrial, launch, seat, made.gateway["repository"])
    return made.selection, [trial(served, server, selection.terms[server.name]) for served, server in pairs]


def _run(trial: _PlannedTrial, compare: bool) -> Tried:
    tried = Tried(trial.server.name, trial.launch.role_slug, terms=trial.terms)
    try:
        return tried._replace(tools=[tool for tool in _ask(trial) if permits(trial.terms.tools, tool)])
    except Failure as error:
        tried = tried._replace(cause=cause_of(error))
    world = trial.launch.world
    is_confined = trial.served["sandboxes"] and not trial.server.url
    # What a seat may have written is never run with no sandbox, so that happens in an empty directory or not at all.
    if not (compare and is_confined) or code_in(world, trial.server, seats_places(world, [trial.launch.workspace])):
        return tried
    with tempfile.TemporaryDirectory(prefix="acompose-trial-") as empty:
        try:
            _ask(trial._replace(seat={**trial.seat, "cwd": empty}, served={**trial.served, "sandboxes": None}))
        except Failure:
            return tried._replace(answers_outside=False)
    return tried._replace(answers_outside=True)


def _ask(trial: _PlannedTrial) -> list[str]:
    start = partial(start_server, trial.seat, trial.served, trial.server)
    return try_server(str(trial.launch.world.state), trial.repository, trial.server, start, trial.seat["env"])


def report_of(tried: Tried) -> str:
    if tried.tools is not None:
        return f"{tried.name} answered, with {len(tried.tools)} tool{'s' * (len(tried.tools) != 1)} for {tried.role}"
    if not tried.terms:
        return f"{tried.name} was not started: {tried.cause}"
    return tried.cause + "; that is to be expected if the harness has to log in to it" * tried.terms.is_direct
