"""The `mcp-scope` step."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness_adapters.protocol import Setup
from policies.config.launch_policy import LaunchPolicy
from policies.errors import BadInput, cause_of
from policies.mcp.servers import FoundServer
from policies.world import abbreviate
from supervisor.mcp.selection import Selection
from supervisor.planner.launch import Launch
from supervisor.planner.private_files import PrivateFiles
from supervisor.planner.results import Refusal, Result
from supervisor.planner.servers import selection_for
from supervisor.planner.serving import ServedSelection, for_the_harness, serving
from supervisor.planner.steps.home import SessionHome, place, seat_of
from supervisor.planner.steps.sandbox import SandboxChoice

if TYPE_CHECKING:
    from policies.audit import McpRecord
    from policies.mcp.tool_scope import ToolScope
    from supervisor.base.seat_state import GatewayPlan


class McpScope(NamedTuple):
    setup: Setup = Setup()
    selection: Selection | None = None
    """None unless the role's own servers are in force."""
    left_out: tuple[FoundServer, ...] = ()
    """Servers that the bare harness would start and the inventory has never heard of."""
    files: tuple[Path, ...] = ()
    """Those that the harness reads."""
    gateway: "GatewayPlan | None" = None
    gateways_files: tuple[Path, ...] = ()
    """The seat cannot read these."""

    @property
    def selected(self) -> list[str]:
        return list(self.tools)

    @property
    def tools(self) -> "dict[str, ToolScope]":
        selection = self.selection or Selection("")
        return {server.name: selection.terms[server.name].tools for server in selection.servers}

    @property
    def omitted(self) -> list[str]:
        return sorted([*self.selection.omitted, *(each.name for each in self.left_out)]) if self.selection else []

    @property
    def record(self) -> "McpRecord":
        record: McpRecord = {"selected": self.selected, "omitted": self.omitted}
        terms = self.selection.terms if self.selection else {}
        if granted := {name: list(terms[name].grants) for name in self.selected if terms[name].grants}:
            record["granted"] = granted
        return record


def mcp_scope(
    launch: Launch, policy: LaunchPolicy, choice: SandboxChoice, home: SessionHome, degraded: Mapping[str, str]
) -> Result[McpScope]:
    adapter, files = launch.harness, PrivateFiles(launch)
    seat = seat_of(launch, choice.confinement, home, files)
    # A spec's caller sets the scope, but a staged home may need the settings that come with one.
    if not adapter.uses_mcp or (launch.spec_out and not seat.staged):
        return Result(McpScope(), skipped=True)
    selection = None if launch.spec_out else selection_for(launch, policy)
    selection, gateway, gateways_files = serving(launch, policy, choice, selection) if selection else ServedSelection()
    try:
        setup = adapter.scope(seat, for_the_harness(selection) if selection else ())
    except BadInput as error:
        cause = degraded.get("runtime-home")
        raise Refusal(f"{error} (runtime-home did not load: {cause})" if cause else str(error)) from None
    if seat.staged and home.path:
        place(launch, home.path, "mcp-scope", setup.entries)
    if launch.spec_out:
        return Result(McpScope(files=files.paths), skipped=True)
    scope = McpScope(replace(setup, entries=()), selection, (), files.paths, gateway, gateways_files)
    if not selection:
        return Result(scope, ("MCP scope: as given by your own flags",))
    notices, known = (*selection.warnings, selection.summary), {*scope.selected, *selection.omitted}
    try:
        unknown = {server.name: server for server in adapter.own_servers(launch.world) if server.name not in known}
    except (BadInput, OSError) as error:
        here = abbreviate(launch.world, launch.world.cwd)
        return Result(scope, (*notices, f"cannot list the servers left out in {here}: {cause_of(error)}"))
    return Result(scope._replace(left_out=tuple(unknown.values())), notices)
