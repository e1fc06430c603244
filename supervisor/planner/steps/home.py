"""The steps that fit out a seat: its home, its metrics and its MCP servers."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness_adapters.protocol import File, HomeEntry, Setup
from policies.errors import BadInput, cause_of
from policies.world import abbreviate
from supervisor.compose.projection_records import projected_bundle
from supervisor.home.skills import skill_links
from supervisor.home.staging import stage
from supervisor.planner.launch import Draft
from supervisor.planner.note import status_section
from supervisor.planner.runner import Refusal
from supervisor.planner.steps.context import additions, joined


def runtime_home(draft: Draft) -> bool:
    if "repo_scope" in draft.invocation:
        return False
    if draft.prepared_home:
        home = draft.prepared_home
        if draft.world.kind(home) != "directory":
            raise BadInput(f"{home} is not a directory; create it or unset AGENT_COMPOSE_RUNTIME_HOME")
        if not draft.bundle and projected_bundle(draft.world, home):
            raise BadInput(f"{home} holds an earlier projection, so it is not used; fix role-composition first")
    else:
        # A failed composition gets a home of its own: it sees no earlier role, and running seats keep theirs.
        home = draft.own_directory(draft.bundle is None, "spec_out" in draft.invocation)

    setup = Setup(env={"AGENT_COMPOSE_SESSION_HOME": str(home)})
    if draft.stages_home:  # HOME stays real: git, shells and the macOS keychain all go by it
        setup += _skills(draft, home)
    else:
        setup += Setup(env={"HOME": str(home), "USERPROFILE": str(home), "XDG_CONFIG_HOME": str(home / ".config")})
    setup += draft.harness.settle(draft.seat_in(home))
    if draft.bundle:
        setup = draft.harness.present(draft.seat_in(home), draft.seat_name, draft.bundle) + setup
    if draft.stages_home:
        _stage(draft, home, "runtime-home", (*setup.entries, _instructions(draft, setup)))
    draft.settled = home, setup
    return True


def _skills(draft: Draft, home: Path) -> Setup:
    roster = None
    with contextlib.suppress(BadInput):  # `role-composition` has reported it
        roster = draft.roster
    setup, draft.skills = skill_links(draft.world, draft.harness, home, draft.bundle, roster)
    return setup


def _instructions(draft: Draft, setup: Setup) -> File:
    role_text = draft.bundle.instructions if draft.bundle else draft.operating_base
    text = joined(role_text, setup.instructions, *additions(draft), status_section(draft.degraded()))
    return File(draft.harness.layout.home.instructions, text)


def _stage(draft: Draft, home: Path, step: str, entries: Sequence[HomeEntry]) -> None:
    if not draft.dry_run:
        stage(draft.world, home, draft.workspace, step, entries)


def telemetry(draft: Draft) -> bool:
    silent = draft.harness.telemetry(None, {})
    if silent is None:
        return False
    draft.setups["telemetry"] = silent  # stands if the host config turns out to be broken
    config = draft.host.telemetry if draft.host else None
    if (
        config
        and config.otlp_metrics_endpoint
        and (draft.world.variable("AGENT_COMPOSE_TELEMETRY") or "").lower() != "off"
    ):
        attributes = {"seat": draft.invocation["role"]}
        if session := draft.world.variable("AOS_NATIVE_SESSION"):
            attributes["shadow"] = session
        draft.setups["telemetry"] = draft.harness.telemetry(config, attributes) or silent
    return True


def mcp_scope(draft: Draft) -> bool:
    adapter = draft.harness
    if not adapter.uses_mcp:
        return False
    if "spec_out" in draft.invocation:
        # The caller sets the scope, but a staged home may need the settings that come with one.
        if draft.seat.staged and draft.home:
            _stage(draft, draft.home, "mcp-scope", adapter.scope(draft.seat, ()).entries)
        return False
    own_scope = adapter.brings_own_scope(draft.arguments)
    selection = None if own_scope else draft.selection
    try:
        setup = adapter.scope(draft.seat, selection.servers if selection else ())
    except BadInput as error:
        cause = draft.degraded().get("runtime-home")
        raise Refusal(f"{error} (runtime-home did not load: {cause})" if cause else str(error)) from None
    if draft.seat.staged and draft.home:
        _stage(draft, draft.home, "mcp-scope", setup.entries)
    draft.setups["mcp-scope"] = replace(setup, entries=())
    draft.scope = selection
    if selection:
        draft.notify("mcp-scope", *selection.warnings, selection.summary)
        _find_left_out(draft, {server.name for server in selection.servers} | set(selection.omitted))
    else:
        draft.notify("mcp-scope", "MCP scope: as given by your own flags")
    return True


def _find_left_out(draft: Draft, known: set[str]) -> None:
    """Servers that the bare harness would start and the inventory has never heard of."""
    try:
        found = draft.harness.own_servers(draft.world)
    except (BadInput, OSError) as error:
        place = abbreviate(draft.world, draft.world.cwd)
        draft.notify("mcp-scope", f"cannot list the servers left out in {place}: {cause_of(error)}")
    else:
        draft.left_out = list({server.name: server for server in found if server.name not in known}.values())
