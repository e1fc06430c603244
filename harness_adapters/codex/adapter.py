"""Codex."""

from collections.abc import Sequence

from harness_adapters.codex import conversations, home, scope
from harness_adapters.codex.declaration import (
    CodexDeclaration,
    codex_home,
)
from harness_adapters.codex.footprint import NO_SANDBOX_FLAGS, footprint_of, has_own_sandbox
from harness_adapters.codex.note import note_arguments
from harness_adapters.codex.overrides import override
from harness_adapters.codex.sandbox import REVIEW_FLAG, within_reach
from harness_adapters.codex.servers import environment_of, own_servers
from harness_adapters.protocol import Adapter, Arguments, Grammar, Personal, Seat, Setup
from policies.mcp.servers import Server
from policies.world import World


class Codex(CodexDeclaration, Adapter):
    tested_version = "0.177.4"
    # Verbs are listed as flags, because Codex also takes them after other flags.
    grammar = Grammar(
        flags={
            **dict.fromkeys((*scope.DETACHING_WORDS, REVIEW_FLAG, "--no-daemon", "--ignore-user-config"), 0),
            **dict.fromkeys((*NO_SANDBOX_FLAGS, *conversations.VERBS), 0),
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
    own_servers = staticmethod(own_servers)
    footprint = staticmethod(footprint_of)
    has_own_sandbox = staticmethod(has_own_sandbox)
    setup_without_home = staticmethod(home.setup_without_home)
    server_environment = staticmethod(environment_of)

    def personal(self, world: World) -> Personal:
        skills = (world.home / ".agents/skills", codex_home(world) / "skills")
        return Personal((self.global_instructions(world),), skills)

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

    def with_note(self, seat: Seat, setup: Setup, note: str) -> Setup:
        return Setup(note_arguments(seat, note)) + setup


ADAPTER = Codex()
