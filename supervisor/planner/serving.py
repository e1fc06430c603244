"""What the gateway needs to serve a selection, and what the harness gets in each server's place."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from policies.config.launch_policy import LaunchPolicy
from policies.errors import BadInput
from policies.mcp.definitions import as_text
from policies.mcp.servers import SeatServer, Server
from supervisor.base import plans
from supervisor.base.connector import command_for
from supervisor.base.environment import GATEWAY
from supervisor.base.secrets import is_secret
from supervisor.mcp.selection import Selection, ServerTerms, without_if_changeable
from supervisor.mcp.tool_limits import in_words
from supervisor.planner.launch import Launch
from supervisor.planner.private_files import PrivateFiles
from supervisor.planner.server_sandboxes import ServerSandboxes
from supervisor.planner.steps.sandbox import SandboxChoice
from supervisor.sandbox.real_paths import RealPaths
from supervisor.sandbox.resolution import repository_of

if TYPE_CHECKING:
    from supervisor.base.seat_state import GatewayPlan, ServedServer


class ServedSelection(NamedTuple):
    selection: Selection | None = None
    gateway: "GatewayPlan | None" = None
    files: tuple[Path, ...] = ()


def serving(
    launch: Launch, policy: LaunchPolicy, choice: SandboxChoice, selection: Selection, *, has_seat: bool = True
) -> ServedSelection:
    world, files = launch.world, PrivateFiles(launch)
    if choice.confinement:  # only now is all known that the seat can write
        reach = choice.confinement.reach
        for server in selection.servers:
            selection = without_if_changeable(world, selection, server, reach.paths("write"), reach)
    served = [server for server in selection.servers if not selection.terms[server.name].is_direct]
    if not served:
        return ServedSelection(selection)
    sandboxes = None
    if choice.backend and (local := [server for server in served if not server.url]):
        planner = ServerSandboxes(launch, policy, choice, has_seat)
        for server in local:
            planner.add(server, selection.terms[server.name])
        sandboxes = str(files.for_the_keeper(".sandboxes", plans.pack(planner.planned)))
        terms = {name: each._replace(grants=planner.grants.get(name, ())) for name, each in selection.terms.items()}
        selection = selection._replace(terms=terms, warnings=(*selection.warnings, *planner.notices))
    variables: dict[str, str] = {}
    with contextlib.suppress(BadInput):  # `runtime-home` reports settings that cannot be read
        variables = {
            name: value for name, value in launch.harness.server_variables(world).items() if not is_secret(name, value)
        }
    servers: list[ServedServer] = [
        {
            "name": server.name,
            "definition": str(files.for_the_keeper(".server", as_text(server).encode())),
            "tools": selection.terms[server.name].tools,
            "sandboxes": sandboxes,
            "starts_outside": selection.terms[server.name].avoids_workspace and not server.cwd,
            "variables": variables,
        }
        for server in served
    ]
    repository = repository_of(world, RealPaths(world), launch.workspace)
    return ServedSelection(selection, {"repository": str(repository), "servers": servers}, files.paths)


def for_the_harness(selection: Selection) -> list[SeatServer]:
    return [_for_the_harness(server, selection.terms[server.name]) for server in selection.servers]


def _for_the_harness(server: Server, terms: ServerTerms) -> SeatServer:
    tools = terms.tools if in_words(terms.tools) else None
    if terms.is_direct:
        return replace(SeatServer(**vars(server)), tools=tools)
    command, *args = command_for(server.name)
    return SeatServer(server.name, command, tuple(args), passed=(GATEWAY,), tools=tools, served=server)
