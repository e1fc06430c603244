"""Codex."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from harness_adapters.codex import config, conversations, footprint, home, scope
from harness_adapters.codex import servers as codex_servers
from harness_adapters.codex.note import note_arguments
from harness_adapters.codex.overrides import override
from harness_adapters.codex.sandbox import REVIEW_FLAG, within_reach
from harness_adapters.protocol import Adapter, Arguments, Footprint, Grammar, Personal, Seat, Setup
from policies.mcp.servers import FoundServer, Server
from policies.roles.layouts import Layout, LoadPoints
from policies.world import World

_SOURCES = {"skills": (".agents/skills", ".codex/skills"), "agents": (".codex/agents",)}


class Codex(Adapter):
    name = "codex"
    tested_version = "0.177.4"
    layout = Layout(
        name,
        repo=LoadPoints("AGENTS.md", ".agents/skills", additions=("AGENTS.override.md",), displaces=("AGENTS.md",)),
        home=LoadPoints(".codex/AGENTS.md", ".agents/skills"),
        cascade=True,
    )
    # Verbs are listed as flags, because Codex also takes them after other flags.
    grammar = Grammar(
        flags={
            **dict.fromkeys((*scope.DETACHING_WORDS, REVIEW_FLAG, "--no-daemon", "--ignore-user-config"), 0),
            **dict.fromkeys((*footprint.NO_SANDBOX_FLAGS, *conversations.VERBS), 0),
            **dict.fromkeys(("-s", "--sandbox"), 1),
            **dict.fromkeys(("-c", "--config", "--enable", "-p", "--profile", "-C", "--cd", "--add-dir"), 1),
        },
    )
    history = (".codex/sessions/*", ".codex/archived_sessions/*")
    upkeep = (
        *("--help", "-h", "--version", "-V"),
        *("completion", "doctor", "features", "help", "login", "logout", "mcp", "plugin", "update"),
        *("archive", "delete", "migrate-nfs-db", "migrate-rollouts", "unarchive"),
    )
    workspace_sources: Mapping[str, tuple[str, ...]] = {"conventions": ("AGENTS.md", "AGENTS.override.md"), **_SOURCES}
    user_sources: Mapping[str, tuple[str, ...]] = {
        "conventions": (".codex/AGENTS.md", ".codex/AGENTS.override.md"),
        "commands": (".codex/prompts",),
        **_SOURCES,
    }

    def personal(self, world: World) -> Personal:
        home = config.codex_home(world)
        preferred, usual = (home / name for name in config.INSTRUCTIONS)
        is_overridden = world.kind(preferred) == "file" and (world.read(preferred) or b"").strip()
        return Personal((preferred if is_overridden else usual,), (world.home / ".agents/skills", home / "skills"))

    def own_servers(self, world: World) -> list[FoundServer]:
        return codex_servers.own_servers(world)

    def footprint(self, world: World, arguments: Arguments) -> Footprint:
        return footprint.footprint(world, arguments)

    def has_own_sandbox(self, world: World, arguments: Arguments) -> bool:
        return footprint.has_own_sandbox(world, arguments)

    def setup_without_home(self, seat: Seat, directory: Path) -> Setup:
        return home.setup_without_home(seat, directory)

    def share_history(self, world: World, arguments: Arguments) -> None:
        is_done = conversations.record_real_paths(world.unrecorded(), arguments)
        if not is_done and arguments.has(*conversations.VERBS):
            world.distrust()

    def home_setup(self, seat: Seat) -> Setup:
        return home.home_setup(seat, seat.home) if seat.home else Setup()

    def scope(self, seat: Seat, servers: Sequence[Server]) -> Setup:
        # The rest is done here because this step runs for every seat, with a home or without.
        no_updates = Setup(override("check_for_update_on_startup", False))
        return scope.scope(seat, servers) + within_reach(seat) + no_updates

    def server_environment(
        self, server: Server, args: Sequence[str], env: Mapping[str, str]
    ) -> Mapping[str, str] | None:
        return codex_servers.environment_of(server, args, env)

    def with_note(self, seat: Seat, setup: Setup, note: str) -> Setup:
        return Setup(note_arguments(seat, note)) + setup


ADAPTER = Codex()
